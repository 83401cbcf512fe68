"""Temporary folders for imports and conversions. They hold users' files, so a killed process's are deleted."""

import asyncio
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

SWEEP_S = 300

_PREFIX = "errandry-scratch-"
_UNTIL_LOCKED_S = 5


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix=_PREFIX) as folder, _locked(Path(folder)):
        yield Path(folder)


async def delete_abandoned() -> None:
    await asyncio.to_thread(_delete_unlocked)


def _delete_unlocked() -> None:
    for folder in Path(gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is in use, gone, or another user's.
            if time.time() - folder.stat().st_mtime > _UNTIL_LOCKED_S:
                with _locked(folder):
                    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
