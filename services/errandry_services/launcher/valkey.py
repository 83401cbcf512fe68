"""A private Valkey or Redis, on loopback, with a generated password. It saves nothing: the data is in Postgres."""

import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path
from typing import Self

from errandry_services.launcher.child import Child
from errandry_services.launcher.files import make_folder, write_private
from errandry_services.launcher.ports import LOOPBACK, free_port, listening
from errandry_services.launcher.programs import installed

OLDEST_MAJOR = 7


class Valkey:
    """Runs inside a `with` block. `use_machine=False` ignores the machine's own binaries."""

    def __init__(self, folder: Path, log: Path, cache: Path, *, use_machine: bool = True) -> None:
        self.binary = (use_machine and _on_this_machine()) or (
            installed("valkey-server 9.*", cache, "install Valkey or Redis, or set ERRANDRY_REDIS_URL")
            / "valkey-server"
        )
        self.port = free_port()
        password = secrets.token_hex(20)
        self.url = f"redis://:{password}@{LOOPBACK}:{self.port}/0"
        config = make_folder(folder.absolute()) / "valkey.conf"
        write_private(config, f'bind {LOOPBACK}\nport {self.port}\nrequirepass {password}\nsave ""\nappendonly no\n')
        self.child = Child("valkey", [self.binary, config], {"PATH": os.defpath}, log, options={"cwd": config.parent})

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.child.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.child.stop()

    def start(self) -> None:
        self.child.start()
        self.child.await_ready(lambda: listening(self.port))


def _on_this_machine() -> Path | None:
    for found in filter(None, map(shutil.which, ("valkey-server", "redis-server"))):
        try:
            version = re.search(rb"v=(\d+)", subprocess.check_output([found, "--version"], timeout=30))
        except (OSError, subprocess.SubprocessError):
            continue
        if version and int(version[1]) >= OLDEST_MAJOR:
            return Path(found).absolute()
    return None
