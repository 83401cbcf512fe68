"""Regular expressions from task files and schemas, bounded in the time that they take to compile and to match."""

import math
import re
import warnings

MATCH_SECONDS = 0.25
MAX_REPEATS = 2000


def pattern_fault(pattern: str) -> str | None:
    # Imported here: most tasks have no pattern, and every role loads tasks.
    import regex

    if re.search(r"\(\?[a-zA-Z-]*x", pattern):
        return "uses the verbose flag; write it without"
    if unrolled(pattern) > MAX_REPEATS:
        return f"has counts that multiply to more than {MAX_REPEATS}; use + or *"
    try:
        # `re` refuses the extensions of `regex`, such as recursion, whose memory no time-out bounds.
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
        regex.compile(pattern)
    except (re.error, regex.error, OverflowError, RecursionError, ValueError) as error:
        return f"is not a regular expression: {error}"
    return None


def search(pattern: str, text: str) -> bool:
    """Raises `TimeoutError` after `MATCH_SECONDS`. It releases the GIL, so a thread can run it beside an event loop."""
    import regex

    return regex.search(pattern, text, timeout=MATCH_SECONDS, concurrent=True) is not None


def unrolled(pattern: str) -> int:
    """At most how many copies of repeated items the compiler makes. It unrolls the least count of every repeat."""
    groups: list[int] = []
    items: list[int] = []
    for group, count, plus in re.findall(r"(\)?)(?:\{(\d+)[,}]|(\+))", pattern):
        (groups if group else items).append(2 if plus else max(int(count), 1))
    return math.prod(groups) * (sum(items) or 1)
