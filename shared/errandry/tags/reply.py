"""What a reply says, before anyone judges whether it makes sense."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Reply:
    """`title` and `draft` are None if the reply has no such element, and "" if it has an empty one.

    - `tool` is None unless the reply is `complete`, which means that no element was left open.
    - `arguments` is None unless `raw_arguments` is a JSON object.
    - `flags` maps `missing_*` and `need_tool` tags to their content, in lower case.
    - `question` and `explanation` (of a tool call) are the parts of `message` last tagged as such.
    - `repeated` names the elements that may come once but came again.
    - `closes_reasoning` says that a reasoning element was closed without having been opened.
    """

    message: str
    title: str | None
    draft: str | None
    tool: str | None
    arguments: dict[str, Any] | None
    raw_arguments: str
    language: str | None
    flags: Mapping[str, str]
    question: str
    explanation: str
    repeated: frozenset[str]
    closes_reasoning: bool
    complete: bool


def read_arguments(raw: str) -> dict[str, Any]:
    """Reads a JSON object, forgiving a code fence around it and raw line breaks in its strings. Raises ValueError."""
    try:
        value = json.loads(raw.strip("`").removeprefix("json"), strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("it does not begin with {")
    return value
