"""Tells markup that a reply talks about from markup that it means, by the quotes, sentence or fence around it."""

import re

import regex

from errandry.replies.tags import vocabulary as tag

LOOKBACK_CHARS = 8
_LOOKAHEAD_CHARS = 512

# These five are matched where markup begins, and look at the text before it.
AFTER_QUOTE = regex.compile(r"""(?<=[\s(\[][`"'“„‘«*]{1,2}|「)""")
AFTER_WORD = regex.compile(r"(?<=\w )")
IN_SENTENCE = regex.compile(rf"{AFTER_QUOTE.pattern}|(?<=[\w,:] | \()")
QUOTED_ELEMENT = regex.compile(r"""(?<=\w ["'“„‘«])<[^\n]{1,400}?>(?=["'”“’»])""")
LINE_START = regex.compile(r"(?<=[\n>][ \t]{0,4})")

END_QUOTE = regex.compile(r"""[`"'”“’»」][^\w`]""", regex.ASCII)
NEXT_PARAGRAPH = regex.compile(r"(?:\r?\n){2,4}\S")
RUN = re.compile("`{1,32}|~{1,32}")
# A backtick that touches a word from outside is an apostrophe or a stray.
SPAN = regex.compile(
    r"(?<!\w)(?:(?P<run>``?)(?P<code>[^`\s](?:[^`\n]|(?<=>)\n){0,400})(?P=run)|```(?P<code><[^`<>\n]{1,140}>)```)"
    r"(?P<next>[^\w`])",
    regex.ASCII,
)
LABEL = regex.compile(r"[ \t]{0,4}[\w+-]{1,16}(?=[ \t]{0,8}[\r\n<{])", regex.ASCII)
HOLDS_MARKUP = regex.compile(rf"(?:(?!```|~~~)[\s\S]){{0,200}}?(?:{tag.ECHO_OR_TAG})", regex.IGNORECASE | regex.ASCII)

_TEXT = re.compile(r"\S")
_MORE_MARKUP = regex.compile(
    rf"(?:[`~]{{3,32}}\w{{0,16}}\s{{0,32}})?(?:{tag.ECHO_OR_TAG})", regex.IGNORECASE | regex.ASCII
)


class Undecided(Exception):
    """More text is needed."""


def ahead(pattern: "regex.Pattern[str]", text: str, position: int, final: bool) -> "regex.Match[str] | None":
    """The match at `position`, where the reply's end counts as a line's. Raises `Undecided` if more text could tell."""
    if final and len(text) - position < _LOOKAHEAD_CHARS:
        return pattern.match(text + "\n", position)
    match = pattern.match(text, position, partial=True)
    if match and match.partial:
        raise Undecided
    return match


class Fence:
    """Looks ahead through a code fence that holds markup, to see whether it quotes that or wraps the real reply.

    It quotes if it has no tag of the reply but a title, as a web page does. It also does if prose stands on both sides,
    unless it holds a written draft or question: models introduce one and add a last word, and unlike a call it does
    nothing.
    """

    def __init__(self, run: str, after_prose: bool) -> None:
        self._run, self._after_prose = run, after_prose
        self._unread = ""
        self._has_tag = self._has_call = self._has_text = self._in_element = False
        self._end: int | None = None

    def is_decided_by(self, text: str) -> bool:
        """Goes on where `read` raised `Undecided`."""
        if self._end is not None:
            return bool(text.strip())
        try:
            self.read(self._unread + text, 0, final=False)
        except Undecided:
            return False
        return True

    def read(self, text: str, position: int, final: bool) -> int | None:
        """Where the quotation ends, or None if the fence wraps the reply. Raises `Undecided`."""
        while self._end is None and (found := tag.UNTYPED.fenced.start.search(text, position)):
            try:
                if self._shows_reply(text, found.start(), final):
                    return None
            except Undecided:
                self._unread = text[found.start() :]
                raise
            position = found.start() + 1
        if self._end is not None:
            if not self._has_tag:
                return self._end
            if self._has_text and not self._has_call:
                return None
            if following := _TEXT.search(text, self._end):
                return None if ahead(_MORE_MARKUP, text, following.start(), final) else self._end
        self._unread = ""
        if final:
            return None
        raise Undecided

    def _shows_reply(self, text: str, start: int, final: bool) -> bool:
        if run := RUN.match(text, start):
            if run.end() == len(text) and not final:
                raise Undecided
            if run[0].startswith(self._run) and not self._in_element and not text[run.end() : run.end() + 1].isalpha():
                self._end = run.end()
            return False
        markup = ahead(tag.UNTYPED.fenced.markup, text, start, final)
        if not markup or markup.lastgroup not in ("name", "rule"):
            # Reasoning may end inside a fence in which it rehearsed a reply.
            return bool(markup and markup.lastgroup == "thought_end" and self._has_tag)
        name = (markup["name"] or "").lower()
        is_own = name != tag.TITLE if name else bool(tag.OWN_ECHO.search(markup[0]))
        if (is_own and not self._after_prose) or (not self._has_call and ahead(tag.WRITTEN_DRAFT, text, start, final)):
            return True
        self._has_text = self._has_text or bool(ahead(tag.WRITTEN_TEXT, text, start, final))
        self._has_tag = self._has_tag or is_own
        if name:
            self._has_call = self._has_call or name == tag.TOOL
            self._in_element = not markup["slash"] and name in tag.INSIDE
        return False
