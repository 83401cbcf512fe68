"""Reads an error's body. Providers nest it in many ways, and a router wraps the error of the server behind it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

MAX_MESSAGE_CHARS = 4000

_MAX_DEPTH = 12
_TEXTS = ("message", "msg", "error", "detail", "raw", "errors")
_NESTED = (*_TEXTS, "metadata", "details", "innererror")
_CODES = ("code", "type", "status", "status_code", "reason", "error_type")


@dataclass(frozen=True, slots=True)
class ErrorBody:
    """`message` joins the texts of all levels, outermost first. Any copy of the request in the body is left out."""

    message: str
    codes: list[str]
    param: str
    generation: str
    retry_delay: str


def read_error_body(text: str) -> ErrorBody:
    values = list(_values("message", text, 0))

    def named(*keys: str) -> list[str]:
        return list(dict.fromkeys(value for key, value in values if key in keys and value))

    texts = [*named("loc", *_TEXTS), *(f"context size {tokens}" for tokens in named("n_ctx"))]
    return ErrorBody(
        message=(": ".join(texts) or text)[:MAX_MESSAGE_CHARS],
        codes=[code[:80] for code in named(*_CODES)[:16]] + ["moderation"] * bool(named("flagged_input")),
        param=" ".join(named("param", "loc"))[:MAX_MESSAGE_CHARS],
        generation="".join(named("failed_generation")),
        retry_delay="".join(named("retrydelay")[:1]),
    )


def _values(key: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    """Each plain value with its key, in lower case."""
    if key in _TEXTS and isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, strict=False)
    if isinstance(value, str | int):
        yield key, str(value).strip()
    elif key == "loc" and isinstance(value, list):  # A server built on pydantic says where the field is.
        yield key, ".".join(str(part) for part in value if isinstance(part, str | int))
    elif key in _NESTED and depth < _MAX_DEPTH and isinstance(value, list | dict):
        for name, inner in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _values(name.lower(), inner, depth + 1)
