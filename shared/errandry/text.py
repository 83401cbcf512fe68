"""Text as people and models really write it, made safe to read and to store."""

import codecs
import re
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError

MAX_JSON_DEPTH = 32

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LINK = re.compile(r"(https?://|/(?![/\\]))\S{1,2000}", re.IGNORECASE)


def storable(text: str) -> str:
    """Replaces what Postgres or UTF-8 cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def is_link(url: str) -> bool:
    """Whether a client can show it as a link without running a script."""
    return _LINK.fullmatch(url) is not None


def json_fault(value: Any, depth: int = MAX_JSON_DEPTH) -> str | None:
    """Says why a parsed JSON value cannot be stored, or returns None if it can."""
    if isinstance(value, str):
        return "holds a NUL character or a lone surrogate" if _UNSTORABLE.search(value) else None
    if isinstance(value, float):
        return None if value - value == 0 else "holds a number that is not finite"
    if isinstance(value, int):
        return None if -(2**63) <= value < 2**64 else "holds a whole number of more than 64 bits"
    if not isinstance(value, dict | list):
        return None
    if depth == 0:
        return f"is nested more than {MAX_JSON_DEPTH} levels deep"
    children = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (json_fault(child, depth - 1) for child in children)), None)


def decode(data: bytes) -> str:
    """Decodes UTF-8 or UTF-16, with or without a BOM, and turns every line ending into LF."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\x00" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8"
    return data.decode(encoding).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a file that a person saved, with whatever editor."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ErrandryError("unreadable_file", f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise ErrandryError("file_too_large", f"{path} is larger than {max_bytes:,} bytes. Shorten or split it.")
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ErrandryError("bad_encoding", f"{path}, line {line}: not UTF-8 or UTF-16. Save it as UTF-8.") from None
