"""Text as people and models really write it, made safe to read and to store."""

import io
import json
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError

MAX_JSON_DEPTH = 32
MAX_DIGITS = 400
"""On either side of the point. Postgres writes a float out in full, and the largest has 309."""

_TOO_LARGE = 10**MAX_DIGITS
_TOO_MANY_DIGITS = f"holds a number of more than {MAX_DIGITS} digits"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LINK = re.compile(r"(https?://|/(?![/\\]))\S{1,2000}", re.IGNORECASE)


def storable(text: str) -> str:
    """Replaces what Postgres or UTF-8 cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def with_surrogates_joined(text: str) -> str:
    """Makes one character of each pair of UTF-16 surrogates, as escapes write an emoji. A lone one stays."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def is_link(url: str) -> bool:
    """Whether a client can show it as a link without running a script."""
    return _LINK.fullmatch(url) is not None


def json_diagnostic(value: Any, depth: int = MAX_JSON_DEPTH) -> str | None:
    """Says why a parsed JSON value cannot be stored, or returns None if it can."""
    if isinstance(value, str):
        return "holds a NUL character or a lone surrogate" if _UNSTORABLE.search(value) else None
    if isinstance(value, float):
        return None if value - value == 0 else "holds a number that is not finite"
    if isinstance(value, int):
        return None if abs(value) < _TOO_LARGE else _TOO_MANY_DIGITS
    if isinstance(value, Decimal):
        fits = value.is_finite() and value.adjusted() < MAX_DIGITS and int(value.as_tuple().exponent) >= -MAX_DIGITS
        return None if fits else _TOO_MANY_DIGITS
    if not isinstance(value, dict | list | tuple):
        return None
    if depth == 0:
        return f"is nested more than {MAX_JSON_DEPTH} levels deep"
    children = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (json_diagnostic(child, depth - 1) for child in children)), None)


def count_values(value: Any, most: int) -> int:
    """The values in a parsed JSON value, itself included. It stops counting once they are more than `most`."""
    values = [value]
    for each in values:
        values += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
        if len(values) > most:
            break
    return len(values)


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
