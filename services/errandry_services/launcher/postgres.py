"""A private Postgres: on loopback, behind a generated password, with its data in one folder."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import click

from errandry.errors import ErrandryError
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import make_folder, stored_secret, write_private
from errandry_services.launcher.ports import LOOPBACK, free_port
from errandry_services.launcher.programs import installed

OLDEST_MAJOR = 14
INSTALLED_MAJOR = 18

_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)
_ENV = {"PATH": os.defpath, "LC_ALL": "C"}
_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
_NO_PGVECTOR = (
    "Could not install Postgres with pgvector, and will try again at the next start. "
    "Until then another Postgres serves, and documents may be searched by their words alone."
)


class Postgres:
    """Runs inside a `with` block. `use_machine=False` ignores the machine's own binaries.

    It has pgvector if that can be installed, unless `pgvector` is False. Data that has once had it always needs it.
    """

    child: Child

    def __init__(
        self, folder: Path, log: Path, cache: Path, *, use_machine: bool = True, pgvector: bool = True
    ) -> None:
        self._folder = make_folder(folder.absolute())
        self._cluster = make_folder(self._folder / "cluster")
        self._log = log
        self._password = stored_secret(self._folder / "password")
        self.binaries = self._binaries(cache, use_machine, pgvector)
        self.port = free_port()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://errandry:{quote(self._password, safe='')}@{LOOPBACK}:{self.port}/{database}"

    def __enter__(self) -> Self:
        self._descriptor = os.open(self._cluster, os.O_RDONLY)
        settings = {
            "listen_addresses": LOOPBACK,
            "port": self.port,
            "unix_socket_directories": "",  # A socket's path is limited to about 100 bytes, and a home's is not.
            "max_connections": 300,
            "max_pred_locks_per_transaction": 10,  # Only serializable transactions use them, and the default is 4 MB.
            "jit": "off",
            "log_min_error_statement": "panic",  # Statements and rows hold users' text.
            "log_error_verbosity": "terse",
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.child = self._program("postgres", "-D", self._path("data"), *flags)
        try:
            if self._major() is None:
                self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.child.stop(grace_s=30)
        os.close(self._descriptor)

    def start(self) -> None:
        self.child.start()
        self.child.await_ready(self._ready, timeout_s=600)

    def _binaries(self, cache: Path, use_machine: bool, pgvector: bool) -> Path:
        mark, major = self._folder / "pgvector", self._major()
        if major and mark.exists():
            return _installed(major, cache, "set ERRANDRY_DATABASE_URL", "pgvector")
        mark.unlink(missing_ok=True)
        if pgvector:
            try:
                folder = _installed(major or INSTALLED_MAJOR, cache, "set ERRANDRY_DATABASE_URL", "pgvector")
            except ErrandryError:
                click.echo(_NO_PGVECTOR, err=True)
            else:
                write_private(mark, "This data uses the pgvector of conda-forge's Postgres.\n")
                return folder
        return _plain_binaries(major, cache, use_machine)

    def _ready(self) -> bool:
        """Reads the status line that `pg_ctl` waits on."""
        try:
            lines = (self._cluster / "data" / "postmaster.pid").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return False
        return len(lines) > 7 and lines[0] == str(self.child.pid) and lines[7].strip() == "ready"

    def _major(self) -> int | None:
        """The major version that made this data. No other can read it."""
        version = self._cluster / "data" / "PG_VERSION"
        return int(version.read_text()) if version.exists() else None

    def _initialise(self) -> None:
        """Builds the data under another name, so that an interrupted first start leaves nothing half made."""
        unfinished, password = self._cluster / "unfinished", self._cluster / "password"
        shutil.rmtree(unfinished, ignore_errors=True)
        write_private(password, self._password)
        if account := _account():
            for path in (password, self._cluster):
                os.chown(path, account["user"], account["group"])
        initdb = self._program(
            "initdb",
            f"--pgdata={self._path(unfinished.name)}",
            f"--pwfile={self._path(password.name)}",
            "--username=errandry",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            f"--locale={_LOCALE}",
        )
        succeeded = initdb.run()
        password.unlink()
        if not succeeded:
            raise initdb.failure("could not create the database")
        unfinished.rename(self._cluster / "data")

    def _path(self, name: str) -> str:
        """The path by which Postgres opens something in its folder.

        Under root it runs as `nobody`, who cannot pass through the private folders above. It is handed its own
        folder as an open descriptor instead, so that no permission is loosened and other `nobody`s stay out.
        """
        if _account() and sys.platform == "linux":
            return f"/proc/self/fd/{self._descriptor}/{name}"
        return str(self._cluster / name)

    def _program(self, name: str, *arguments: str) -> Child:
        options = {"cwd": "/", "pass_fds": [self._descriptor], **_account()}
        # SIGINT is the fast shutdown; SIGTERM would wait for every client to leave.
        return Child(name, [self.binaries / name, *arguments], _ENV, self._log, signal.SIGINT, options)


def _account() -> dict[str, Any]:
    """Who Postgres runs as, for `subprocess`: it refuses to be root."""
    if os.geteuid() != 0:
        return {}
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        return {"user": 65534, "group": 65534, "extra_groups": []}
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _plain_binaries(major: int | None, cache: Path, use_machine: bool) -> Path:
    for folder in _on_this_machine() if use_machine else ():
        found = _major_of(folder)
        if found and (found == major if major else found >= OLDEST_MAJOR):
            return folder
    wanted = major or INSTALLED_MAJOR
    return _installed(wanted, cache, f"install Postgres {wanted}, or set ERRANDRY_DATABASE_URL")


def _installed(major: int, cache: Path, otherwise: str, *extras: str) -> Path:
    folder = installed(f"postgresql {major}.*", cache, otherwise, extras=extras)
    if _major_of(folder) is None:
        who = " as the user `nobody`" if _account() else ""
        raise ErrandryError(
            "cannot_start",
            f"Cannot run {folder}/postgres{who}. Set ERRANDRY_CACHE_DIR to a folder that this user can run programs "
            "from, or set ERRANDRY_DATABASE_URL.",
        )
    return folder


def _on_this_machine() -> Iterator[Path]:
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for place in _USUAL_PLACES:
        yield from sorted(Path("/").glob(place), reverse=True)


def _major_of(folder: Path) -> int | None:
    """None unless the folder holds a server that the account can run."""
    try:
        for name in ("initdb", "postgres"):
            said = subprocess.check_output(
                [folder / name, "--version"], stderr=subprocess.DEVNULL, cwd="/", env=_ENV, timeout=30, **_account()
            )
    except (OSError, subprocess.SubprocessError):
        return None
    number = re.search(rb"\) (\d+)", said)
    return int(number[1]) if number else None
