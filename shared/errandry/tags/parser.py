"""Reads a reply as it streams: no I/O, linear time, and the same result however the text is cut into chunks."""

from contextlib import suppress

import regex

from errandry.tags import vocabulary as tag
from errandry.tags.fields import Delta, Field
from errandry.tags.reply import Reply, read_arguments

# Text directly inside <execution> is the draft, unless a <draft> follows. This much is held back to find out.
_PREAMBLE_CHARS = 80
# At the very end "2 <" and "a <t" are text, but "<too" is a tag that was cut off.
_CUT_TAG_CHARS = 4


class TagParser:
    """`feed` it each chunk, then `close` it and read `reply`. The deltas of a field add up to that field."""

    def __init__(self) -> None:
        self._message, self._title, self._draft = Field("message"), Field("title"), Field("text")
        self._grown: list[Field] = []
        self._held = ""
        self._syntax = tag.TOP
        self._element: str | None = None
        self._field: Field | None = self._message
        self._content: list[str] = []
        self._values: dict[str, str] = {}
        self._opened: set[str] = set()
        self._repeated: set[str] = set()
        self._in_execution = False
        self._preamble: str | None = ""
        self._in_code = self._in_wrapping_fence = False
        self._closes_reasoning = self._cut = False

    def feed(self, text: str) -> list[Delta]:
        if self._held or self._syntax.start.search(text):
            self._scan(self._held + text, final=False)
        elif text:
            self._add(text)
        return self._deltas()

    def close(self) -> list[Delta]:
        self._scan(self._held, final=True)
        if self._in_execution:
            self._settle_preamble(self._draft)
        return self._deltas()

    @property
    def reply(self) -> Reply:
        complete = not (self._cut or self._element or self._in_execution)
        values = self._values
        raw_arguments, arguments = values.get(tag.ARGUMENTS, ""), None
        if raw_arguments and complete:
            with suppress(ValueError):
                arguments = read_arguments(raw_arguments)
        return Reply(
            message=self._message.text,
            title=self._title.text if tag.TITLE in self._opened else None,
            draft=self._draft.text if self._opened & {tag.DRAFT, tag.EXECUTION} else None,
            tool=values.get(tag.TOOL) if complete else None,
            arguments=arguments,
            raw_arguments=raw_arguments,
            language=values.get(tag.LANGUAGE),
            flags={key: text.lower() for key, text in values.items() if key.startswith((tag.MISSING, tag.NEED_TOOL))},
            question=values.get(tag.QUESTION, ""),
            explanation=values.get(tag.EXPLANATION, ""),
            repeated=frozenset(self._repeated),
            closes_reasoning=self._closes_reasoning,
            complete=complete,
        )

    def _deltas(self) -> list[Delta]:
        deltas = [field.take() for field in self._grown]
        self._grown.clear()
        return deltas

    def _scan(self, text: str, final: bool) -> None:
        done = position = 0
        self._held = ""
        while found := self._syntax.start.search(text, position):
            start = found.start()
            match = self._syntax.markup.match(text, start, partial=True)
            if match and not final and (match.partial or match.lastgroup == "last"):
                self._held = text[start:]
                break
            if match and match.partial and len(text) - start >= _CUT_TAG_CHARS and text[start] != "`":
                self._held, self._cut = text[start:], True
                break
            if match and not match.partial:
                self._add(text[done:start])
                done = position = self._act(match)
            elif text.startswith(tag.FENCE, start):
                self._add(text[done:start])
                self._fence(tag.FENCE, wraps_tags=False)
                done = position = start + len(tag.FENCE)
            else:
                position = start + 1
        self._add(text[done : len(text) - len(self._held)])

    def _act(self, match: "regex.Match[str]") -> int:
        """Does what a piece of markup calls for, and returns where to read on."""
        kind = match.lastgroup
        if kind == "name":
            self._tag(match["name"].rstrip().lower(), bool(match["slash"]), match[0])
        elif kind == "fence":
            self._fence(match["fence"], wraps_tags=True)
            return match.end("fence")
        elif kind == "rule":
            self._message.seam()
        elif kind == "last":
            self._leave()
        elif kind == "bracket":
            self._add("<")
        else:
            self._add(match[0])
            if kind == "quote":
                self._syntax = tag.JSON_STRING if self._syntax is tag.JSON else tag.JSON
        return match.end()

    def _fence(self, text: str, wraps_tags: bool) -> None:
        if self._in_wrapping_fence:
            self._in_wrapping_fence = False
            self._add(text.removeprefix(tag.FENCE))
        elif wraps_tags and not self._in_code:
            self._in_wrapping_fence = True
        else:
            self._in_code = not self._in_code
            self._add(text)

    def _tag(self, name: str, closing: bool, text: str) -> None:
        # A field knows its own closing tag alone. A flag or a name ends at any tag, as models forget to close them.
        if self._element:
            self._leave()
        elif self._in_execution and self._preamble != "" and name not in (tag.TITLE, tag.DRAFT, tag.EXECUTION):
            self._add(text)
            return
        elif closing and name in tag.REASONING:
            self._closes_reasoning = True
        self._message.seam()
        if not closing:
            self._enter(name)
        elif name == tag.EXECUTION and self._in_execution:
            self._settle_preamble(self._draft)
            self._in_execution = False
            self._leave()

    def _enter(self, name: str) -> None:
        self._opened.add(name)
        if name == tag.EXECUTION:
            if not self._in_execution:
                self._in_execution, self._preamble = True, ""
                self._leave()
            return
        self._element, self._syntax, self._field = name, tag.INSIDE.get(name, tag.ANY_TAG), None
        if name == tag.DRAFT:
            self._settle_preamble(self._message)
            self._in_execution = False
            self._field = self._begin(self._draft, name)
        elif name == tag.TITLE:
            self._field = self._begin(self._title, name)
        elif name in (tag.QUESTION, tag.EXPLANATION, tag.MESSAGE):
            self._field = self._message

    def _begin(self, field: Field, name: str) -> Field:
        if field.parts:
            self._repeated.add(name)
            field.seam()
        return field

    def _leave(self) -> None:
        name, value = self._element, "".join(self._content).strip()
        if name and value:
            if name in self._values and name in (tag.TOOL, tag.ARGUMENTS):
                self._repeated.add(name)
            self._values[name] = value
        self._content.clear()
        self._element = None
        self._syntax, self._field = (tag.ANY_TAG, None) if self._in_execution else (tag.TOP, self._message)

    def _add(self, text: str) -> None:
        if not text:
            return
        if self._field:
            self._show(self._field, text)
            if self._element in (tag.QUESTION, tag.EXPLANATION):
                self._content.append(text)
        elif self._element:
            if self._element not in tag.REASONING:
                self._content.append(text)
        elif self._preamble is None:
            self._show(self._draft, text)
        else:
            self._preamble = (self._preamble + text).lstrip()
            if len(self._preamble) > _PREAMBLE_CHARS:
                self._settle_preamble(self._draft)

    def _settle_preamble(self, field: Field) -> None:
        if self._preamble:
            self._show(self._begin(field, tag.DRAFT) if field is self._draft else field, self._preamble)
        self._preamble = None

    def _show(self, field: Field, text: str) -> None:
        if field.add(text):
            self._grown.append(field)


def parse(raw: str) -> Reply:
    """Reads a whole reply."""
    parser = TagParser()
    parser.feed(raw)
    parser.close()
    return parser.reply
