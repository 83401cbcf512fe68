"""A real nginx on a loopback port."""

from contextlib import contextmanager

from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port, listening
from tests.support.needs import need_program


@contextmanager
def nginx(folder, directives):
    """Yields the URL of a server block that holds `directives`."""
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; {directives} }} }}"
    )
    command = [need_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    child = Child("nginx", command, {}, folder / "nginx.log")
    try:
        child.start()
        child.await_ready(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        child.kill()
