"""PgBouncer in transaction mode, on loopback."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import LOOPBACK, free_port, listening
from tests.support.needs import need_program


class PgBouncer(Child):
    port: int

    def start(self):
        super().start()
        self.await_ready(lambda: listening(self.port))


@contextmanager
def running_pgbouncer(log, server_port, user, password, **settings):
    """It resets a server connection after each transaction, so that no state of a session could last."""
    settings = {
        "listen_addr": LOOPBACK,
        "listen_port": free_port(),
        "unix_socket_dir": "",
        "auth_type": "scram-sha-256",
        "auth_file": "users.txt",
        "pool_mode": "transaction",
        "server_reset_query": "DISCARD ALL",
        "server_reset_query_always": 1,
    } | settings
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users.txt").write_text(f'"{user}" "{password}"\n')
        lines = [f"{name} = {value}" for name, value in settings.items()]
        lines = ["[databases]", f"* = host={LOOPBACK} port={server_port}", "[pgbouncer]", *lines]
        Path(folder, "pgbouncer.ini").write_text("\n".join(lines))
        command = [need_program("pgbouncer"), "pgbouncer.ini"]
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            command += ["--user", "nobody"]
        server = PgBouncer("pgbouncer", command, {"PATH": os.defpath}, log, options={"cwd": folder})
        server.port = settings["listen_port"]
        try:
            server.start()
            yield server
        finally:
            server.kill()
