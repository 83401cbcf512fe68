"""Keeps text that looks like a special token from being read as one.

Servers find special tokens by searching the finished prompt, so `</s>` in a user's text would end the user's turn.
An invisible character after the first character keeps the text readable, and is removed if the model copies it.
"""

import re
from collections.abc import Iterable

JOINER = "\u2060"

# Each branch takes one character and looks at the rest, so tokens that overlap are all found.
_COMMON = (
    r"<(?=\|[^\s|<>]{1,40}\|>|｜[^\s｜<>]{1,40}｜>|/?s>|</?SYS>>|(?:start|end)_of_turn>|[be]os>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS|TOOL_CALLS|AVAILABLE_TOOLS)\])"
)


class Markers:
    """The special tokens of the common model families, and any others that are given."""

    def __init__(self, tokens: Iterable[str] = ()) -> None:
        others = sorted({token for token in tokens if len(token.strip()) > 1 and not re.match(_COMMON, token)})
        rests: dict[str, list[str]] = {}
        for token in others:
            rests.setdefault(re.escape(token[0]), []).append(re.escape(token[1:]))
        self._pattern = re.compile("|".join([_COMMON, *(f"{a}(?={'|'.join(b)})" for a, b in rests.items())]))

    def escape(self, text: str) -> str:
        return self._pattern.sub(rf"\g<0>{JOINER}", text)
