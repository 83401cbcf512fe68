"""The nginx example of docs/operations.md, in front of a gateway."""

import pytest

from errandry import Client
from errandry.client import InvalidRequest
from errandry.settings.limits import Limits
from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port, listening
from tests.docs.pages import page_at
from tests.support.needs import need_program
from tests.support.paths import ROOT


def test_the_largest_file_passes_and_a_larger_one_is_refused_with_its_cause(stack, tmp_path):
    [example] = [block.content for block in page_at(ROOT / "docs/operations.md").blocks if block.info == "nginx"]
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port}; {example.replace('http://127.0.0.1:8400', stack.url)} }} }}"
    )
    command = [need_program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    nginx, most = Child("nginx", command, {}, tmp_path / "nginx.log"), Limits().file_bytes
    try:
        nginx.start()
        nginx.await_ready(lambda: listening(port))
        with Client(f"http://127.0.0.1:{port}", stack.key) as client:
            client.delete_file(client.upload_file(bytes(most)).id)
            for size, cause in ((most + 1_000_000, "limits.file_bytes"), (2 * most, "A proxy")):
                with pytest.raises(InvalidRequest, match=cause):
                    client.upload_file(bytes(size))
            assert client.put_document("proxied", "hr/a b.txt", b"Plums").name == "hr/a b.txt"
            client.delete_document("proxied", "hr/a b.txt")
    finally:
        nginx.kill()
