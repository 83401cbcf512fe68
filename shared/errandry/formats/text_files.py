"""Reads the files that people save, in the Unicode encodings that editors write."""

import io
import json
from pathlib import Path

from errandry.errors import ErrandryError


def as_text(source: io.BufferedReader) -> io.TextIOWrapper:
    """Reads a file or a pipe as UTF-8, UTF-16 or UTF-32, with or without a BOM. Every line ending becomes LF.

    The first four bytes decide, and any other encoding raises `UnicodeDecodeError`. Libraries that guess from
    statistics (charset-normalizer, chardet) misread or refuse short files, even when limited to these encodings.
    """
    return io.TextIOWrapper(source, json.detect_encoding(source.peek(4)[:4]))


def decoded(data: bytes, encoding: str | None = None) -> str:
    """The whole text, as `as_text` reads it unless the `encoding` is known."""
    source: io.BufferedReader = io.BufferedReader(io.BytesIO(data))
    # An editor may put its own BOM in front of one that is already there.
    return (io.TextIOWrapper(source, encoding) if encoding else as_text(source)).read().lstrip("\ufeff")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ErrandryError("unreadable_file", f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise ErrandryError("file_too_large", f"{path} is larger than {max_bytes:,} bytes. Shorten or split it.")
    return data


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a file that a person saved, with whatever editor."""
    try:
        return decoded(read_bytes(path, max_bytes))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ErrandryError("bad_encoding", f"{path}, line {line}: not UTF-8 or UTF-16. Save it as UTF-8.") from None
