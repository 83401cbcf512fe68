"""A file's bytes on their way to the gateway. They are read a piece at a time, and anew for each try."""

import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

from errandry.errors import ErrandryError
from errandry.formats.text import storable

PathOrBytes = str | os.PathLike[str] | bytes

_PIECE_BYTES = 65_536


class Content:
    def __init__(self, given: PathOrBytes) -> None:
        self._file: BinaryIO
        if isinstance(given, str | os.PathLike):
            self._file, self._label, self.name = _opened(Path(given)), str(given), storable(Path(given).name)
        else:
            self._file, self._label, self.name = io.BytesIO(given), "", "file"
        self.size = self._file.seek(0, os.SEEK_END)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def pieces(self) -> Iterator[bytes]:
        self.seek(0)
        while piece := self.read(_PIECE_BYTES):
            yield piece

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def read(self, size: int) -> bytes:
        try:
            piece = self._file.read(size)
        except OSError as error:
            raise _unreadable(self._label, error.strerror) from None
        if self.tell() > self.size or (not piece and self.tell() < self.size):
            raise ErrandryError("unreadable_file", f"{self._label} changed while it was sent. Send it again.")
        return piece


def _opened(path: Path) -> BinaryIO:
    try:
        if stat.S_ISREG(path.stat().st_mode):  # A pipe could not be read again.
            return path.open("rb")
    except (OSError, ValueError) as error:
        raise _unreadable(path, error.strerror if isinstance(error, OSError) else "Not a path") from None
    raise _unreadable(path, "Not a regular file")


def _unreadable(path: object, cause: str | None) -> ErrandryError:
    return ErrandryError("unreadable_file", f"{path}: {cause}. Give the path of a file that you can read.")
