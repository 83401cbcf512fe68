"""Finds unquoted text that is valid YAML, but loses part of what its author wrote."""

import re
from typing import Any

from errandry.formats.diagnostics import Place, quoted

_COMMENT = re.compile(r"([ \t]+)(#+)(.*)")
_COMMENT_BEFORE = re.compile(r"[ \t]*:?[ \t]+(#+[^\s#].*)")
_COMMENT_BELOW = re.compile(r"[ \t]*\n( +)(#+[^\s#].*)")
_PROSE_KEY = re.compile("text|prompt|title|greeting|instruction|description|definition|label|placeholder|draft|content")
_COLON = re.compile(r"\s*:")
_NEXT_ITEM = re.compile(r"\n *- ")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},0\d\d?\b")


def scalar_mistake(text: str, event: Any, value: Any, place: Place, key: Any) -> str | None:
    """`event` is an unquoted scalar that was read as `value`, and `key` is its key's event if it has one."""
    start, end = event.start_mark.index, event.end_mark.index
    if lost := _lost_to_comment(text, event, value, place, key):
        return (
            f"loses {quoted(lost.strip())}, since # begins a comment. If that is text, put the whole value in quotes. "
            "If it is a comment, write two spaces before the # and one after it."
        )
    if value is None and event.value not in ("", "~", "null"):
        return f"{event.value} is read as no value. If it is text, put it in quotes; otherwise write null."
    if key is None and _NEXT_ITEM.search(text, start, end):
        return "runs on into the next item, which is indented further. Line the items up, or put the text in quotes."
    if key is None and isinstance(value, int) and (number := _THOUSANDS.match(text, start)):
        return f"{number[0]} is split at its comma. Put it in quotes, or write a space after the comma."
    return None


def key_mistake(text: str, key: Any, value: Any) -> str | None:
    """`{note: Hello, world}` and `{name}` both hold a key with no colon, which YAML reads as null."""
    if getattr(value, "value", None) == "" and not _COLON.match(text, key.end_mark.index):
        return "is read as a field with no value. Put quotes around a text that holds a comma or begins with {."
    return None


def _lost_to_comment(text: str, event: Any, value: Any, place: Place, key: Any) -> str | None:
    if before := _COMMENT_BEFORE.match(text, key.end_mark.index) if key else None:
        return before[1]
    if not event.value:
        after = None if key else _COMMENT_BEFORE.match(text, event.end_mark.index)
        return after[1] if after else None
    if comment := _COMMENT.match(text, event.end_mark.index):
        is_prose = bool(place and _PROSE_KEY.search(str(place[-1])))
        return None if _is_comment(value, is_prose, gap=comment[1], rest=comment[3]) else comment[0]
    if isinstance(value, str) and (below := _COMMENT_BELOW.match(text, event.end_mark.index)):
        # Indented as the text's next line would be.
        column = key.start_mark.column if key else event.start_mark.column - 1
        return below[2] if len(below[1]) > column else None
    return None


def _is_comment(value: Any, is_prose: bool, gap: str, rest: str) -> bool:
    """Whether a # after `value` can only be meant as a comment: "desk #4" and "your order # and name" cannot."""
    if not isinstance(value, str) and not is_prose:
        return not rest[:1].isdigit()
    if rest[:1].strip():
        return False
    if gap != " " or str(value).endswith((".", "!", "?", "。")):
        return True
    is_name = not is_prose and len(value.split()) == 1 and not value.istitle()
    return is_name and rest.strip()[:1].isalpha()
