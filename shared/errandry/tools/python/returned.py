"""What a Python tool returned, as text for the model."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def as_text(result: object) -> str:
    if result is None or isinstance(result, str):
        return result or ""
    try:
        return json.dumps(to_jsonable_python(result, fallback=_plain), ensure_ascii=False)
    except ValueError:
        # The tool has run, so a result that is not valid JSON must not be reported as a failure.
        return _ADDRESS.sub("", repr(result))


def _plain(value: Any) -> Any:
    """Stands in for a value that pydantic does not know. Attributes are not read: a client's hold its password."""
    if not isinstance(value, Mapping) and not _ADDRESS.search(text := str(value)):
        return text
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        names = list(value.keys())
        if len(set(names)) == len(names):
            return {name: _readable(value[name]) for name in names}
    if isinstance(value, Iterable):
        # This also keeps every column of a row in which a join has repeated a name.
        return [_readable(item) for item in value]
    return f"[{type(value).__name__} left out: the tool must return text, a dict, a list or a dataclass]"


def _readable(value: Any) -> Any:
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"[{len(value)} bytes left out: they are not text]"
