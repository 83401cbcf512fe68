"""Reads JSON as models write it. A slip is forgiven only if it has one meaning: nothing is ever completed."""

import json
import re
from typing import Any

from errandry.formats import jsontext

_LABEL = re.compile(r"[A-Za-z][\w+-]{0,15}\s*(?=[{\"'])")
# A string that is never closed runs to the end, so no quote inside it is tried again.
_TOKEN = re.compile(
    r"""(?P<quote>["'])(?P<text>(?:(?!(?P=quote))[^\\]|\\.)*+)(?P<closed>(?P=quote))?"""
    r"|(?P<word>[\w$]++)(?P<key>\s*+:)?"
    r"|[{\[,]\s*+,"
    r"|(?P<trailing>,)(?=\s*+[}\]])",
    re.DOTALL,
)
_ESCAPE = re.compile(r'\\.|"', re.DOTALL)
_REQUOTED = {"\\'": "'", '"': '\\"'}
_PYTHON = {"True": "true", "False": "false", "None": "null"}


class Numeral(str):
    """A number as it was written, since 1.10 and 1.1 differ once a schema asks for a string."""

    __slots__ = ()


def read_literal(text: str) -> Any:
    """One value, in JSON or with Python's or JavaScript's spelling. Its numbers are `Numeral`s. Raises ValueError."""
    try:
        return json.loads(
            _TOKEN.sub(_as_json, text),
            strict=False,
            parse_int=Numeral,
            parse_float=Numeral,
            parse_constant=_refuse_constant,
            object_pairs_hook=_object,
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def braced(text: str) -> str:
    """From the first brace to the last. A server may ignore a schema, and a model then puts words around the object."""
    return text[max(text.find("{"), 0) : text.rfind("}") + 1]


def read_object(raw: str) -> dict[str, Any]:
    """Like `read_literal`, for an object. It may be inside a code fence, or inside a string."""
    text = raw.strip().strip("`~").strip()
    label = _LABEL.match(text) if raw.lstrip().startswith(("`", "~", "json")) else None
    value = read_literal(text[label.end() :] if label else text)
    if type(value) is str:
        value = read_literal(value)
    if not isinstance(value, dict):
        raise ValueError("it does not begin with {")
    return value


def plain(value: Any) -> Any:
    """`value` with numbers in place of its `Numeral`s. Raises ValueError."""
    try:
        return _plain(value)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Numeral):
        return int(value) if value.lstrip("-").isdigit() else jsontext.number(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _as_json(token: re.Match[str]) -> str:
    if token["closed"]:
        return '"' + _ESCAPE.sub(lambda found: _REQUOTED.get(found[0], found[0]), token["text"]) + '"'
    if token["key"]:
        return f'"{token["word"]}":'
    return "" if token["trailing"] else _PYTHON.get(token[0], token[0])


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"it has the key {key[:80]!r} twice")
        members[key] = value
    return members


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not finite")
