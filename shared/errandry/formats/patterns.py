"""Regular expressions from task files and schemas, bounded in the time that they take to compile and to match."""

import math
import re
import sys
import warnings
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from errandry.formats import budgets

if TYPE_CHECKING:
    import regex

MATCH_SECONDS = 0.25
MAX_REPEATS = 2000
_PROBES = 32
_PROBE_LENGTH = 64
_CHARACTER_SECONDS = 0.0001
_REPEAT_SECONDS = 0.000001
_WIDE_RANGE_SECONDS = 0.008

_WIDE_RANGE = re.compile(r"-(?:[^\x00-\u0fff]|\\[uUN])")
_ESCAPE = re.compile(
    r"\\u\{(?P<point>[0-9a-fA-F]{1,6})\}|(?P<pair>\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|\\c(?P<control>[A-Za-z])|\\k<(?P<group>\w+)>|\\.",
    re.DOTALL,
)
# An escape, an empty class, or another class. `[^]]` and `[^][]` make sense only as Python reads them.
_CLASS = re.compile(r"\\.|\[\^?\](?!\[?\])|\[\^?\]?(?:\\.|[^\]\\])*+\]?", re.DOTALL)
_EMPTY_CLASSES = {"[^]": r"[\s\S]", "[]": r"[^\s\S]"}

_timed_out: deque[int] = deque(maxlen=256)
"""The matches that have lately used up a whole budget. A turn may check one value in several ways."""


@budgets.budgeted
def pattern_diagnostic(pattern: str) -> str | None:
    # Imported here: most tasks have no pattern, and every role loads tasks.
    import regex

    if re.search(r"\(\?[a-zA-Z-]*x", pattern):
        return "uses the verbose flag; write it without"
    if unrolled(pattern) > MAX_REPEATS:
        return f"has counts that multiply to more than {MAX_REPEATS}; use + or *"
    # `re` visits every character of a range.
    budgets.expect(_WIDE_RANGE_SECONDS * len(_WIDE_RANGE.findall(pattern)))
    try:
        # `re` refuses the extensions of `regex`, such as recursion, whose memory no time-out bounds.
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
        compiled(pattern)
    except (re.error, regex.error, OverflowError, RecursionError, ValueError) as error:
        return f"is not a regular expression: {error}"
    return None


def compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    budgets.expect(_CHARACTER_SECONDS * len(pattern))
    budgets.expect(_REPEAT_SECONDS * min(unrolled(pattern), sys.maxsize))
    return regex.compile(pattern)


@budgets.budgeted
def search(pattern: str, text: str) -> bool:
    """Raises `TimeoutError` after `MATCH_SECONDS`."""
    ready = compiled(pattern)
    budgets.start(MATCH_SECONDS)
    return matches(ready, text)


def matches(pattern: "regex.Pattern[str]", text: str) -> bool:
    """Within the budget that has been started. The library counts all threads' time, so it keeps the GIL meanwhile."""
    left, match = budgets.check(), hash((pattern.pattern, text))
    if match not in _timed_out:
        with suppress(TimeoutError):
            return pattern.search(text, timeout=left, concurrent=False) is not None
        if left > 0.9 * MATCH_SECONDS:
            _timed_out.append(match)
    raise budgets.spent()


@budgets.budgeted
def backtracks(pattern: str) -> bool:
    """Tries long runs of one character, which is how a pattern such as `^(a|aa)+$` shows. It cannot find every one."""
    ready = compiled(pattern)
    budgets.start(MATCH_SECONDS)
    try:
        for character in list(dict.fromkeys("a0A " + pattern))[:_PROBES]:
            matches(ready, character * _PROBE_LENGTH + "\n\0")
    except TimeoutError:
        return True
    return False


def from_ecmascript(pattern: str) -> str:
    """Rewrites the syntax of JSON Schema's patterns that `regex` lacks. An ECMAScript engine would have no time-out."""
    return _ESCAPE.sub(_escape, _CLASS.sub(lambda match: _EMPTY_CLASSES.get(match[0], match[0]), pattern))


def _escape(match: re.Match[str]) -> str:
    if match["point"]:
        return rf"\U{match['point']:0>8}"
    if match["pair"]:
        character = bytes.fromhex(match["pair"].replace(r"\u", "")).decode("utf-16-be")
        return rf"\U{ord(character):08x}"
    if match["control"]:
        return rf"\x{ord(match['control']) % 32:02x}"
    return f"(?P={match['group']})" if match["group"] else match[0]


def unrolled(pattern: str) -> int:
    """An upper bound on the copies of repeated items that the compiler makes: it unrolls each repeat's minimum."""
    groups: list[int] = []
    items: list[int] = []
    for group, count, plus in re.findall(r"(\)?)(?:\{(\d+)[,}]|(\+))", pattern):
        (groups if group else items).append(2 if plus else max(int(count), 1))
    return math.prod(groups) * (sum(items) or 1)
