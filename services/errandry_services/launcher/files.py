"""Files that hold secrets, and locks between processes."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.formats.text_files import read_text


def make_folder(path: Path, mode: int = 0o700) -> Path:
    """A folder that is already there keeps its permissions."""
    try:
        if not path.is_dir():
            path.mkdir(mode, parents=True, exist_ok=True)
            path.chmod(mode)
    except OSError as error:
        raise ErrandryError(
            "bad_folder", f"Cannot create {path}: {error.strerror}. Check ERRANDRY_HOME and ERRANDRY_CACHE_DIR."
        ) from None
    return path


def write_private(path: Path, text: str) -> None:
    """Replaces a file in one durable step. Only its owner can ever read it."""
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def stored_secret(path: Path) -> str:
    """The secret in this file, which is generated on first use."""
    if path.exists() and (secret := read_text(path, 10_000).strip()):
        return secret
    secret = secrets.token_hex(20)
    write_private(path, secret + "\n")
    return secret


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[int]:
    """Locks the file and yields its descriptor. The lock is released when the last process that has it open ends."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False
