"""Tools and tool calls in OpenAI's own form: `tools` in a request, and `tool_calls` in its reply."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from errandry.conversation.calls import NativeCall, NativeTool
from errandry.formats import jsontext

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_BRANCHES = ("anyOf", "oneOf", "allOf")
# OpenAI and Anthropic refuse these at the top of a schema. A call is still validated against the whole schema.
_NOT_AT_THE_TOP = (*_BRANCHES, "enum", "const", "not", "$schema")


def function_name(tool: str) -> str:
    """A name that every provider takes. A hash keeps `a.b` apart from `a_b`."""
    if _PLAIN_NAME.fullmatch(tool):
        return tool
    plain = re.sub(r"^(?=[^A-Za-z_])|[^A-Za-z0-9_-]", "_", tool)
    return f"{plain[:57]}_{hashlib.sha256(tool.encode()).hexdigest()[:6]}"


def tools_field(tools: Sequence[NativeTool]) -> list[dict[str, Any]]:
    functions = (
        {"name": function_name(tool.name), "description": tool.description, "parameters": _offered(tool.parameters)}
        for tool in tools
    )
    return [{"type": "function", "function": function} for function in functions]


def _offered(schema: Mapping[str, Any]) -> dict[str, Any]:
    branches = [branch for keyword in _BRANCHES for branch in schema.get(keyword, ()) if isinstance(branch, Mapping)]
    properties = {name: value for part in (*branches, schema) for name, value in part.get("properties", {}).items()}
    kept = {keyword: value for keyword, value in schema.items() if keyword not in _NOT_AT_THE_TOP}
    if not properties:  # Groq refuses `required` then, even if it is empty.
        kept.pop("required", None)
    return kept | {"type": "object", "properties": properties}


@dataclass(slots=True)
class _OpenCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class CallCollector:
    """Joins the pieces of a stream's calls. `size` is about the number of characters that it holds.

    OpenAI numbers each call with `index`. Others send every call under one index, or under none.
    """

    def __init__(self) -> None:
        self.size = 0
        self._calls: list[_OpenCall] = []
        self._by_index: dict[int | None, _OpenCall] = {}

    def add(self, piece: Any) -> None:
        function = piece.get("function") if type(piece) is dict else None
        if type(function) is not dict:
            return
        index = piece.get("index") if type(piece.get("index")) is int else None
        call_id, name, arguments = _text(piece.get("id")), _text(function.get("name")), _text(function.get("arguments"))
        if not (name or arguments):
            return
        call = self._by_index.get(index)
        if call is None or (name and call.name and _begins_another(call, call_id, name, arguments)):
            self._calls.append(call := _OpenCall(call_id))
        self._by_index[index] = self._by_index[None] = call
        if name != call.name:  # Some servers repeat the name in every piece.
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        self.size += 16 + len(name) + len(arguments)

    def calls(self) -> list[NativeCall]:
        return [NativeCall(call.name, "".join(call.arguments)) for call in self._calls]


def _begins_another(call: _OpenCall, call_id: str, name: str, arguments: str) -> bool:
    """Whether a piece that has a name is a new call, and not more of `call`."""
    ended = bool(call.arguments) and call.arguments[-1].rstrip().endswith("}")
    if name == call.name:
        return ended and (arguments.lstrip().startswith("{") or call_id not in ("", call.id))
    return bool(call.arguments) or call_id not in ("", call.id)


def _text(value: Any) -> str:
    """Some servers send the arguments as an object."""
    return value if type(value) is str else "" if value is None else jsontext.dumps(value).decode()
