"""What a reply says, before it is validated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class ParsedReply:
    """`title` and `draft` are None if the reply has no such element, and "" if it has an empty one.

    - `tool` is None unless the reply is `complete`, which means that no element was left open.
    - `arguments` is None unless `raw_arguments` is an object. It is not yet coerced to the tool's types.
    - `flags` maps `missing_*` and `need_tool` tags to their content, in lower case.
    - `question` and `explanation` (of a tool call) are the parts of `message` last tagged as such.
    - `withheld` says that the explanation is not part of `message`, since it may be meant for staff.
    - `repeated` names the elements that may come once but came again.
    """

    message: str
    title: str | None
    draft: str | None
    tool: str | None
    arguments: dict[str, Any] | None
    raw_arguments: str
    raw_facts: str
    raw_data: str
    language: str | None
    flags: Mapping[str, str]
    question: str
    explanation: str
    withheld: bool
    repeated: frozenset[str]
    complete: bool
