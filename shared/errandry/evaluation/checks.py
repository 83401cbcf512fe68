"""Holds a reply against what a case expects."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from errandry.evaluation.cases import Expectation
from errandry.faults import quoted
from errandry.verdicts import Accepted

Measure = Literal["outcome", "missing", "tool", "arguments", "text"]


class Check(BaseModel):
    measure: Measure
    passed: bool
    detail: str


def checks(expected: Expectation, reply: Accepted | None, missing: Sequence[str]) -> Iterator[Check]:
    """A turn that failed has no `reply`, and fails every check."""

    def check(measure: Measure, passed: bool, detail: str) -> Check:
        return Check(measure=measure, passed=passed and reply is not None, detail=detail)

    found = reply or Accepted("message", "")
    if expected.outcome:
        got = reply.outcome if reply else "a failure"
        yield check("outcome", got == expected.outcome, f"expected {expected.outcome}, got {got}")
    if expected.missing is not None:
        detail = f"expected {sorted(expected.missing)} to be missing, got {sorted(missing)}"
        yield check("missing", set(missing) == set(expected.missing), detail)
    if expected.tool:
        yield check("tool", found.tool == expected.tool, f"expected {expected.tool}, got {found.tool or 'no tool'}")
    for name, wanted in expected.arguments.items():
        is_choice = isinstance(wanted, dict) and list(wanted) == ["any_of"] and isinstance(wanted["any_of"], list)
        options, value = wanted["any_of"] if is_choice else [wanted], (found.arguments or {}).get(name)
        detail = f"expected {name} to be {' or '.join(map(repr, options))}, got {value!r}"
        yield check("arguments", any(_plain(value) == _plain(option) for option in options), detail)
    text = _squeezed(f"{found.title or ''}\n{found.draft}" if found.draft else found.message)
    for wordings in expected.contains:
        is_there = any(_squeezed(wording) in text for wording in wordings)
        yield check("text", is_there, f"lacks {' or '.join(map(quoted, wordings))}")
    for wording in expected.excludes:
        yield check("text", _squeezed(wording) not in text, f"holds {quoted(wording)}")


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _plain(value: Any) -> Any:
    """Text is compared without case, a leading article or closing punctuation. Types count: "2" is not 2."""
    if isinstance(value, str):
        return re.sub(r"^(?:the|an?) ", "", _squeezed(value)).rstrip(".,!")
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return (value,) if isinstance(value, bool) else value
