"""Checks a reply against what a case expects."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import takewhile
from operator import eq
from typing import Any, Literal

from pydantic import BaseModel

from errandry.conversation.context import CurrentDraft
from errandry.evaluation.expectations import UNSAID, Expectation, Wording, options
from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.languages import detect
from errandry.replies.validation import ValidReply
from errandry.tasks.documents.yaml_reader import is_number_kept_as_text

Measure = Literal[
    "task", "outcome", "path", "missing", "facts", "tool", "arguments", "data", "language", "text", "draft", "sources"
]


_OUTCOMES = {"question": "a question", "approval": "a call of a tool", "draft": "a draft", "message": "a message"}


class Check(BaseModel):
    """`detail` is the report's line if it fails. `expected` and `got` are for a table. Older files lack them."""

    measure: Measure
    passed: bool
    detail: str
    expected: str = ""
    got: str = ""


def checks(
    expected: Expectation,
    reply: ValidReply | None,
    missing: Sequence[str],
    facts: Mapping[str, Any],
    draft: CurrentDraft | None = None,
    path: Sequence[str] = (),
    sources: Sequence[str] = (),
) -> Iterator[Check]:
    """A turn that failed has no `reply`, and fails every check. `draft` and `path` are the conversation's after it."""

    def check(measure: Measure, passed: bool, detail: str, wanted: str, got: str) -> Check:
        if reply is None:
            passed, got = False, "no reply"
        return Check(measure=measure, passed=passed, detail=detail, expected=wanted, got=got)

    def values(measure: Measure, wanted: Mapping[str, Any], got: Mapping[str, Any]) -> Iterator[Check]:
        for name in wanted:
            allowed, value = options(wanted[name]), got.get(name)
            detail = f"expected {name} to be {' or '.join(map(_for_report, allowed))}, got {_for_report(value)}"
            is_allowed = any(_same(value, option) for option in allowed)
            yield check(
                measure, is_allowed, detail, f"{name}: {' or '.join(map(_for_table, allowed))}", _for_table(value)
            )

    def wordings(measure: Measure, wanted: Wording, written: str) -> Iterator[Check]:
        text = _normalized(written)
        for alternatives in wanted.contains:
            is_there = any(_normalized(wording) in text for wording in alternatives)
            detail, said = f"lacks {' or '.join(map(quoted, alternatives))}", " or ".join(map(_for_table, alternatives))
            yield check(measure, is_there, detail, f"says {said}", "says it" if is_there else "does not say it")
        for wording in wanted.excludes:
            is_there = _normalized(wording) in text
            detail, said = f"holds {quoted(wording)}", f"does not say {_for_table(wording)}"
            yield check(measure, not is_there, detail, said, "says it" if is_there else "does not say it")

    found = reply or ValidReply("message", "")
    if expected.outcome:
        got = reply.outcome if reply else "a failure"
        detail = f"expected {expected.outcome}, got {got}"
        yield check("outcome", got == expected.outcome, detail, _OUTCOMES[expected.outcome], _OUTCOMES[found.outcome])
    if expected.path is not None:
        detail = _path_difference(expected.path, path)
        yield check("path", list(path) == expected.path, detail, _joined(expected.path, " → "), _joined(path, " → "))
    if expected.missing is not None:
        wanted, lacking = sorted(expected.missing), sorted(missing)
        detail = f"expected {wanted} to be missing, got {lacking}"
        yield check("missing", set(lacking) == set(wanted), detail, _joined(wanted), _joined(lacking))
    yield from values("facts", expected.facts, facts)
    if expected.tool:
        tool = found.tool or "no tool"
        yield check("tool", found.tool == expected.tool, f"expected {expected.tool}, got {tool}", expected.tool, tool)
    yield from values("arguments", expected.arguments, found.arguments or {})
    if (data := draft.data if draft else found.data) is not None:
        yield from values("data", expected.data, data)
    elif expected.data:
        yield check("data", False, "expected a draft with data, got none", "a draft with data", "none")
    written = f"{found.title or ''}\n{found.draft}" if found.draft else found.message
    # A text that is too short to tell is left out of the measure.
    if expected.language and ((language := detect(written)) or reply is None):
        is_same = language == expected.language.partition("-")[0]
        detail = f"expected {expected.language}, got {language or 'a failure'}"
        yield check("language", is_same, detail, expected.language, language or "")
    yield from wordings("text", expected, written)
    if expected.sources is not None:
        wanted, cited = sorted(expected.sources), sorted(set(sources))
        detail = f"expected {wanted} to be cited, got {cited}"
        yield check("sources", set(cited) == set(wanted), detail, _joined(wanted), _joined(cited))
    if expected.draft:
        yield check("draft", draft is not None, "expected a draft, got none", "a draft", "a draft" if draft else "none")
    if expected.draft and draft:
        yield from wordings("draft", expected.draft, f"{draft.title or ''}\n{draft.text}")


def task_checks(expected: Expectation, task: str | None) -> Iterator[Check]:
    if expected.task != UNSAID:
        wanted, got = expected.task or "no task", task or "no task"
        detail = f"expected {wanted}, got {got}"
        yield Check(measure="task", passed=task == expected.task, detail=detail, expected=wanted, got=got)


def _path_difference(wanted: Sequence[str], got: Sequence[str]) -> str:
    shared = sum(1 for _ in takewhile(bool, map(eq, wanted, got)))
    if shared == len(wanted) == len(got):
        return f"is [{', '.join(got)}], as expected"
    expected, found = (quoted(path[shared]) if path[shared:] else "no more nodes" for path in (wanted, got))
    place = f"after {quoted(got[shared - 1])} (step {shared})" if shared else "at the start"
    return f"{place}, expected {expected}, got {found}. The path is [{', '.join(got)}]"


def _for_report(value: Any) -> str:
    return "null" if value is None else str(value) if isinstance(value, Decimal) else repr(value)


def _for_table(value: Any) -> str:
    if isinstance(value, str) and not is_number_kept_as_text(value):
        return f"“{value}”"
    return "no value" if value is None else value if isinstance(value, str) else jsontext.spaced(value)


def _joined(names: Sequence[str], separator: str = ", ") -> str:
    return separator.join(names) or "none"


def _normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text.casefold()).replace("’", "'").split())


def _same(value: Any, wanted: Any) -> bool:
    """Text is compared without case, a leading article or closing punctuation. Types count: "2" is not 2."""
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(_same, value, wanted))
    if isinstance(value, dict) and isinstance(wanted, dict):
        return value.keys() == wanted.keys() and all(_same(value[name], wanted[name]) for name in value)
    if isinstance(value, str) and isinstance(wanted, str):
        return _plain(value) == _plain(wanted)
    if type(value) in (int, float, Decimal) and isinstance(wanted, str):
        # YAML keeps 12.50 and long numbers as text, so that they lose no digit.
        return is_number_kept_as_text(wanted) and Decimal(str(value)) == Decimal(wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _plain(text: str) -> str:
    return re.sub(r"^(?:the|an?) ", "", _normalized(text)).rstrip(".,!")
