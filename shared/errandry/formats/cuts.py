"""Cuts a text that is too long, at the best places that it offers."""

import math
import re
import unicodedata
from collections.abc import Iterator

_NOT_LATIN = re.compile(r"[\u0370-\u1dff\u1f00-\u1fff]+")
_DIGITS_AND_SIGNS = re.compile(r"[!-@\[-`{-~]+")
_DENSE = re.compile(r"[\u2190-\U0010ffff]+")

_SENTENCE_END = r"[.!?\u037e\u0589\u061f\u06d4\u0964\u0965\u104b\u1362\u17d4][\"'”“’»)]?"
ROWS = (re.compile(r"\n"), re.compile(r"\|"), re.compile(r"\s"))
PROSE = (
    re.compile(rf"{_SENTENCE_END}\n|\n(?= ?(?:[-*•]|\d{{1,3}}[.)]) )"),
    re.compile(rf"(?<!\d)(?<!\b\w){_SENTENCE_END}\s|[。！？][”」』]?"),
    re.compile(r"\n"),
    re.compile(r"[\s，、；\u200b]"),
)
"""Places to cut after, best first."""


def size(text: str) -> float:
    """The length of English text that takes about as many tokens."""
    extras = ((_NOT_LATIN, 0.4), (_DIGITS_AND_SIGNS, 1), (_DENSE, 2))
    return len(text) + sum(extra * sum(map(len, kind.findall(text))) for kind, extra in extras)


def cut(text: str, room: float, places: tuple[re.Pattern[str], ...]) -> Iterator[str]:
    """Parts of about equal `size`, none over `room`."""
    start, left = 0, size(text)
    while left > room:
        # Room to spare, so that looking back for a place does not leave a scrap at the end.
        wanted = min(room, 1.25 * left / math.ceil(left / room))
        part = text[start : start + int(wanted)]
        while (found := size(part)) > wanted:
            part = part[: int(len(part) * wanted / found)]
        part = part[: _last_place(text[start : start + len(part) + 1], places)]
        yield part
        start, left = start + len(part), left - size(part)
    yield text[start:]


def _last_place(text: str, places: tuple[re.Pattern[str], ...]) -> int:
    """The position of the best place to cut. The last character of `text` is only a lookahead."""
    end = len(text) - 1
    for place in places:
        if found := [match.end() for match in place.finditer(text, end // 3, end)]:
            return found[-1]
    return next((at for at in range(end, end // 2, -1) if unicodedata.category(text[at])[0] != "M"), end)
