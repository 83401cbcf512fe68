"""The faults that providers look for in a request. Each function returns what it found, or something false."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import orjson

from errandry.testing.records import Call

SIGNATURE = "c2NyaXB0ZWQ="
_SIGNATURES = (SIGNATURE, "skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
_TYPES: dict[str, type | tuple[type, ...]] = {
    "max_tokens": int,
    "max_completion_tokens": int,
    "temperature": (int, float),
    "tools": list,
}


@dataclass(frozen=True, slots=True)
class Request:
    """A call that has the form of OpenAI's API, and the window of the model that it is for."""

    call: Call
    window: int

    def get(self, field: str) -> Any:
        return self.call.body.get(field)

    @property
    def tokens(self) -> int:
        return len(self.call.text) // 4 + 1

    @property
    def cap_field(self) -> str:
        return "max_completion_tokens" if self.get("max_completion_tokens") else "max_tokens"

    @property
    def cap(self) -> int:
        return self.get(self.cap_field) or 0

    @property
    def functions(self) -> list[dict[str, Any]]:
        return [tool["function"] for tool in self.get("tools") or ()]

    @property
    def turns(self) -> list[dict[str, Any]]:
        """The messages that are not instructions."""
        return [message for message in self.call.messages if message["role"] not in ("system", "developer")]

    @property
    def since_user(self) -> list[dict[str, Any]]:
        """The messages after the user's last one."""
        turns = self.turns
        return turns[max((at + 1 for at, message in enumerate(turns) if message["role"] == "user"), default=0) :]

    @property
    def past_calls(self) -> list[dict[str, Any]]:
        return [call for message in self.call.messages for call in message.get("tool_calls") or ()]


Finder = Callable[[Request], object]


def malformed_field(body: dict[str, Any]) -> str | None:
    """Names a field whose form the other functions could not read."""
    for field, kind in _TYPES.items():
        if body.get(field) is not None and not isinstance(body[field], kind):
            return f"{field!r} has the wrong type."
    for tool in body.get("tools") or ():
        match tool:
            case {"type": "function", "function": {"name": str(), **rest}} if type(rest.get("parameters", {})) is dict:
                pass
            case _:
                return "Each of 'tools' needs the type 'function', and a 'function' with a 'name' and 'parameters'."
    return None


def is_object(arguments: str) -> bool:
    try:
        return isinstance(orjson.loads(arguments), dict)
    except orjson.JSONDecodeError:
        return False


# Fields


def has(field: str) -> Finder:
    return lambda request: request.get(field) is not None


def field_outside(known: set[str]) -> Finder:
    return lambda request: next((field for field in request.call.body if field not in known), None)


def temperature_over(highest: float) -> Finder:
    return lambda request: not 0 <= (request.get("temperature") or 0) <= highest


def own_temperature(request: Request) -> bool:
    return request.get("temperature") not in (None, 1)


def while_reasoning(find: Finder) -> Finder:
    return lambda request: request.get("reasoning_effort") != "none" and find(request)


# Sizes


def cap_over(highest: int) -> Finder:
    return lambda request: request.cap > highest


def cap_over_window(request: Request) -> bool:
    return request.cap > request.window


def prompt_over_window(request: Request) -> bool:
    return request.tokens > request.window


def total_over_window(request: Request) -> bool:
    return request.tokens + request.cap > request.window


# Formats and tools


def format_is(kind: str) -> Finder:
    return lambda request: (request.get("response_format") or {}).get("type") == kind


def json_unmentioned(request: Request) -> object:
    return format_is("json_object")(request) and "json" not in request.call.text.lower()


def not_strict(request: Request) -> object:
    return format_is("json_schema")(request) and request.get("response_format")["json_schema"].get("strict") is not True


def open_object(request: Request) -> bool:
    objects = (schema for schema in _strict_schemas(request) if schema.get("type") == "object")
    return any(schema.get("additionalProperties") is not False for schema in objects)


def optional_property(request: Request) -> str | None:
    for schema in _strict_schemas(request):
        match schema:
            case {"properties": dict(names), "required": list(required)}:
                missing = names.keys() - set(map(str, required))
            case {"properties": dict(names)}:
                missing = set(names)
            case _:
                continue
        if missing:
            return str(min(missing))
    return None


def bounded_value(request: Request) -> str | None:
    for schema in _strict_schemas(request):
        if bounds := sorted(schema.keys() & {"minimum", "maximum", "maxItems"}):
            return f"For {schema.get('type')!r} type, properties {', '.join(bounds)}"
    return None


def _strict_schemas(request: Request) -> Iterator[dict[str, Any]]:
    """The schema of a strict `response_format`, and every schema inside it."""
    if not format_is("json_schema")(request) or not_strict(request):
        return
    pending = [request.get("response_format")["json_schema"]["schema"]]
    while pending:
        if isinstance(schema := pending.pop(), dict):
            yield schema
            for keyword, value in schema.items():
                if keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
                    pending += value.values()
                elif keyword in ("items", "anyOf", "allOf", "oneOf"):
                    pending += value if isinstance(value, list) else [value]


def odd_tool_name(request: Request) -> str | None:
    names = (function["name"] for function in request.functions)
    return next((repr(name) for name in names if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)), None)


def tool_whose_schema(is_faulty: Callable[[dict[str, Any]], object]) -> Finder:
    def find(request: Request) -> dict[str, Any] | None:
        for index, function in enumerate(request.functions):
            if "parameters" in function and is_faulty(function["parameters"]):
                return {"index": index, "name": function["name"]}
        return None

    return find


# History


def starts_without_user(request: Request) -> bool:
    return bool(request.call.messages) and [message["role"] for message in request.turns[:1]] != ["user"]


def ends_with(*roles: str) -> Finder:
    return lambda request: next((last["role"] for last in request.call.messages[-1:] if last["role"] in roles), None)


def role_after(*pairs: tuple[str, str]) -> Finder:
    """Finds two neighbours whose roles are one of these pairs, the earlier role first."""
    return lambda request: next(
        (pair for pair in pairwise(message["role"] for message in request.call.messages) if pair in pairs), None
    )


def blank_message(*roles: str) -> Finder:
    def find(request: Request) -> bool:
        plain = (message for message in request.turns if message["role"] in roles and not message.get("tool_calls"))
        return any(isinstance(message["content"], str) and not message["content"].strip() for message in plain)

    return find


def message_field_outside(*known: str) -> Finder:
    def find(request: Request) -> dict[str, Any] | None:
        for index, message in enumerate(request.call.messages):
            if extra := message.keys() - {"role", "content", "name", "tool_calls", "tool_call_id", *known}:
                return {"index": index, "role": message["role"], "field": min(extra)}
        return None

    return find


def call_id_unlike(pattern: str) -> Finder:
    return lambda request: next(
        (call["id"] for call in request.past_calls if not re.fullmatch(pattern, call["id"])), None
    )


def broken_arguments(request: Request) -> bool:
    return not all(is_object(call["function"]["arguments"]) for call in request.past_calls)


def calls_without_tools(request: Request) -> bool:
    return bool(request.past_calls) and not request.functions


def call_out_of_turn(request: Request) -> bool:
    turns = pairwise([{"role": "assistant"}, *request.turns])
    return any(message.get("tool_calls") and before["role"] == "assistant" for before, message in turns)


def unsigned_call(request: Request) -> str | None:
    """Only the first call of each step is signed, and only the current turn is checked."""
    for message in request.since_user:
        match message.get("tool_calls"):
            case [{"extra_content": {"google": {"thought_signature": signature}}}, *_] if signature in _SIGNATURES:
                pass
            case [first, *_]:
                return f"default_api:{first['function']['name']}"
    return None


def reasoning_withheld(request: Request) -> bool:
    if request.get("thinking") == {"type": "disabled"}:
        return False
    checked = request.turns if request.functions else [step for step in request.since_user if step.get("tool_calls")]
    return any(message["role"] == "assistant" and message.get("reasoning_content") is None for message in checked)
