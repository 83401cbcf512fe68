"""The state machine behind `TagParser`."""

from collections.abc import Collection
from contextlib import suppress

import regex

from errandry.replies.literals import plain, read_object
from errandry.replies.tags import quoting
from errandry.replies.tags import vocabulary as tag
from errandry.replies.tags.fields import Delta, Field
from errandry.replies.tags.quoting import Fence, Undecided, ahead
from errandry.replies.tags.reply import ParsedReply

# Text directly inside <execution> is the draft, unless a <draft> follows. This much is held back to find out.
_PREAMBLE_CHARS = 80
# At the very end "2 <" and "a <t" are text, but "<too" is a tag that was cut off.
_CUT_TAG_CHARS = 4
# In "it writes <think>…</think> first", a closing marker this near to a mentioned opening one is mentioned too.
_MENTION_CHARS = 80
_JSON_BLOCKS = (tag.FACTS, tag.DATA)
_IN_EXECUTION = (tag.TITLE, tag.DRAFT, tag.EXECUTION, *_JSON_BLOCKS)


class Reader:
    """It stops once it sets `reasoning_end`: all that it has read was reasoning, and a new reader takes the rest.

    `cleared` says that a field's text was taken back, so that `take` gives every field from its start.
    """

    def __init__(self, user_facing: Collection[str] | None, typed: bool, after_reasoning: bool) -> None:
        self.reasoning_end: int | None = None
        self.cleared = False
        self._user_facing, self._withheld = user_facing, False
        self._message, self._title, self._draft = Field("message"), Field("title"), Field("text")
        self._grown: list[Field] = []

        self._read_chars = 0
        self._before = "\n"
        self._held: list[str] = []
        self._cut = False

        self._outside = tag.TYPED if typed else tag.UNTYPED
        self._syntax = self._outside.top
        self._element: str | None = None
        self._field: Field | None = self._message
        self._earlier_parts = 0
        self._content: list[str] = []
        self._values: dict[str, str] = {}
        self._opened: set[str] = set()
        self._repeated: set[str] = set()
        self._in_execution = False
        self._preamble: str | None = ""

        self._code_run = self._wrapping_run = ""
        self._fence: Fence | None = None
        self._has_unwrapped = False

        self._after_reasoning = after_reasoning
        self._opened_in_sentence = False
        self._suspected_end: int | None = None
        self._mentioned_at: int | None = None

    def feed(self, text: str) -> None:
        if self._held or self._syntax.start.search(text):
            self._held.append(text)
            if not self._fence or self._fence.is_decided_by(text):
                self._scan(final=False)
        elif text:
            self._add(text)
            self._read_chars += len(text)
            self._before = (self._before + text)[-quoting.LOOKBACK_CHARS :]

    def close(self) -> None:
        self._scan(final=True)
        if self.reasoning_end is None:
            self.reasoning_end = self._suspected_end
        if self._in_execution:
            self._settle_preamble(self._draft)

    def take(self) -> list[Delta]:
        if self._suspected_end is not None:
            return []
        deltas = [field.take() for field in self._grown]
        self._grown.clear()
        return deltas

    @property
    def reply(self) -> ParsedReply:
        complete = not (self._cut or self._element or self._in_execution)
        values = self._values
        raw_arguments, arguments = values.get(tag.ARGUMENTS, ""), None
        if raw_arguments and complete:
            with suppress(ValueError):
                arguments = plain(read_object(raw_arguments))
        return ParsedReply(
            message=self._message.text,
            title=self._title.text if tag.TITLE in self._opened else None,
            draft=self._draft.text if self._opened & {tag.DRAFT, tag.EXECUTION} else None,
            tool=values.get(tag.TOOL) if complete else None,
            arguments=arguments,
            raw_arguments=raw_arguments,
            raw_facts=values.get(tag.FACTS, ""),
            raw_data=values.get(tag.DATA, ""),
            language=values.get(tag.LANGUAGE),
            flags={key: text.lower() for key, text in values.items() if key.startswith((tag.MISSING, tag.NEED_TOOL))},
            question=values.get(tag.QUESTION, ""),
            explanation=values.get(tag.EXPLANATION, ""),
            withheld=self._withheld,
            repeated=frozenset(self._repeated),
            complete=complete,
        )

    def _scan(self, final: bool) -> None:
        text, position = self._before + "".join(self._held), len(self._before)
        origin, self._fence = self._read_chars - position, None
        with suppress(Undecided):
            while self.reasoning_end is None and (found := self._syntax.start.search(text, position)):
                self._add(text[position : found.start()])
                position = found.start()
                if found[0] in "`~":
                    position = self._run(text, position, final)
                else:
                    position = self._markup(text, position, origin, final)
            self._add(text[position:])
            position = len(text)
        self._held = [text[position:]] if position < len(text) else []
        self._read_chars, self._before = origin + position, text[:position][-quoting.LOOKBACK_CHARS :]

    # `_markup` and `_run` return the position at which to continue, or raise `Undecided` having changed nothing.

    def _markup(self, text: str, start: int, origin: int, final: bool) -> int:
        match = self._syntax.markup.match(text, start, partial=True)
        if match and not final and (match.partial or match.lastgroup == "last"):
            raise Undecided
        if match and match.partial and len(text) - start >= _CUT_TAG_CHARS and text[start] in "<{":
            self._cut = True
            return len(text)
        if not match or match.partial:
            return self._as_text(text, start, start + 1)
        kind = match.lastgroup or ""
        is_tag = kind in ("name", "resume", "thought_end", *tag.THOUGHTS)
        if is_tag and quoting.AFTER_QUOTE.match(text, start) and ahead(quoting.END_QUOTE, text, match.end(), final):
            return self._as_text(text, start, match.end())
        if kind == "name" and not self._element and (quoted := ahead(quoting.QUOTED_ELEMENT, text, start, final)):
            return self._as_text(text, start, quoted.end())
        in_code = self._code_run and self._syntax is self._outside.top and not self._has_unwrapped
        if in_code and (end := self._quotation(self._code_run, True, text, start, final)):
            self._code_run = ""
            return self._as_text(text, start, end)
        if kind == "thought_end":
            self._thought_end(match, origin + start, final)
        elif kind in tag.THOUGHTS:
            self._thought(match, origin + start)
        else:
            self._act(match)
        return match.end()

    def _act(self, match: "regex.Match[str]") -> None:
        kind = match.lastgroup
        if kind == "name":
            self._tag(match)
        elif kind in ("rule", "answer"):
            self._message.seam()
        elif kind in ("last", "resume"):
            self._leave()
            self._message.seam()
        elif kind == "bracket":
            self._add("<")
        elif kind == "clear":
            self._clear()
        else:
            self._add(match[0])
            if kind != "escape":
                self._syntax = tag.JSON_STRINGS[match[0]] if kind == "quote" else tag.INSIDE[self._element or ""]

    def _run(self, text: str, start: int, final: bool) -> int:
        """Backticks or tildes, outside any element."""
        found = quoting.RUN.match(text, start)
        assert found
        run, end = found[0], found.end()
        if end == len(text) and not final:
            raise Undecided
        if self._wrapping_run and run.startswith(self._wrapping_run):
            self._wrap("")
            return end
        if run[0] == "~" and not quoting.LINE_START.match(text, start):
            return self._as_text(text, start, end)
        if self._code_run:
            self._code_run = "" if run.startswith(self._code_run) else self._code_run
            return self._as_text(text, start, end)
        span = ahead(quoting.SPAN, text, start, final)
        if span and ("<" not in span["code"] or span["code"][-1] not in " (["):
            is_whole_reply = span["next"] in "\r\n" and not self._message.parts and span["code"].count("<") > 1
            if not is_whole_reply:
                return self._as_text(text, start, span.start("next"))
            self._wrap(run)
            return end
        if len(run) < len("```") or self._wrapping_run:
            return self._as_text(text, start, end)
        if not ahead(quoting.HOLDS_MARKUP, text, end, final):
            self._code_run = run
            return self._as_text(text, start, end)
        label = ahead(quoting.LABEL, text, end, final)
        if quoted_to := self._quotation(run, bool(self._message.parts), text, end, final):
            return self._as_text(text, start, quoted_to)
        self._wrap(run)
        return label.end() if label else end

    def _quotation(self, run: str, after_prose: bool, text: str, start: int, final: bool) -> int | None:
        """Where the fence ends, if it only quotes. Looking ahead stops at the first that does not, to stay linear."""
        is_announced = self._has_unwrapped or self._values.get(tag.NEED_TOOL, "").lower() in tag.YES
        self._fence = Fence(run, after_prose and not is_announced)
        end = self._fence.read(text, start, final)
        self._fence, self._has_unwrapped = None, self._has_unwrapped or end is None
        return end

    def _wrap(self, run: str) -> None:
        self._wrapping_run, self._syntax = run, self._outside.fenced if run else self._outside.top
        self._message.seam()

    def _as_text(self, text: str, start: int, end: int) -> int:
        self._add(text[start:end])
        return end

    def _thought(self, match: "regex.Match[str]", place: int) -> None:
        is_in_draft = self._in_execution and self._preamble != ""
        if not self._element and (is_in_draft or quoting.IN_SENTENCE.match(match.string, match.start())):
            self._mentioned_at = place
            self._add(match[0])
            return
        if self._element:
            self._leave()
        self._element, self._field = match.lastgroup, None
        self._syntax = tag.THOUGHTS[match.lastgroup or ""]

    def _thought_end(self, match: "regex.Match[str]", place: int, final: bool) -> None:
        """A closing marker with no opening one: either all so far was reasoning, or the text only mentions it."""
        text, in_field = match.string, self._element in tag.INSIDE or self._in_execution
        is_paired = self._mentioned_at is not None and place - self._mentioned_at < _MENTION_CHARS
        is_mention = (is_paired or quoting.IN_SENTENCE.match(text, match.start())) and not ahead(
            tag.NEXT_TAG, text, match.end(), final
        )
        if is_mention and not (is_paired or in_field) and quoting.AFTER_WORD.match(text, match.start()):
            # A sentence that mentions the marker goes on after it, if only with a full stop.
            is_mention = not ahead(quoting.NEXT_PARAGRAPH, text, match.end(), final)
        self._mentioned_at = None
        if is_mention or (in_field and self._after_reasoning):
            self._add(match[0])
        elif self._after_reasoning:
            self._message.seam()
        elif in_field and not self._opened_in_sentence:
            # It is text if the field is closed, and the end of reasoning if that is left open or opened again.
            self._suspected_end = place if self._suspected_end is None else self._suspected_end
            self._add(match[0])
        else:
            self.reasoning_end = place

    def _clear(self) -> None:
        if self._field and self._element:
            self._field.cut(self._earlier_parts)
            self._content.clear()
            fields = (self._message, self._title, self._draft)
            for field in fields:
                field.rewind()
            self._grown, self._suspected_end, self.cleared = [field for field in fields if field.parts], None, True

    def _tag(self, match: "regex.Match[str]") -> None:
        name, closing = match["name"].rstrip().lower(), bool(match["slash"])
        if self._suspected_end is not None and not closing:
            self.reasoning_end = self._suspected_end
            return
        # A field ends only at its own closing tag. The other elements end at any tag, as models leave them open.
        if self._element in tag.INSIDE and self._element not in _JSON_BLOCKS and not closing:
            self._add(match[0])
            return
        if self._element:
            self._leave()
        elif self._in_execution and self._preamble != "" and name not in _IN_EXECUTION:
            self._add(match[0])
            return
        self._message.seam()
        if not closing:
            self._opened_in_sentence = bool(quoting.AFTER_WORD.match(match.string, match.start()))
            self._enter(name)
            self._earlier_parts = len(self._field.parts) if self._field else 0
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
        self._element, self._syntax, self._field = name, tag.INSIDE.get(name, self._outside.any_tag), None
        if name == tag.DRAFT:
            self._settle_preamble(self._message)
            self._in_execution = False
            self._field = self._begin(self._draft, name)
        elif name == tag.TITLE:
            self._field = self._begin(self._title, name)
        elif name == tag.EXPLANATION and self._may_be_for_staff():
            self._withheld = True
        elif name in (tag.QUESTION, tag.EXPLANATION, tag.MESSAGE):
            self._field = self._message

    def _may_be_for_staff(self) -> bool:
        return self._user_facing is not None and self._values.get(tag.TOOL) not in self._user_facing

    def _begin(self, field: Field, name: str) -> Field:
        if field.parts:
            self._repeated.add(name)
            field.seam()
        return field

    def _leave(self) -> None:
        name, value = self._element, "".join(self._content).strip()
        if name and value:
            if name in self._values and name in (tag.TOOL, tag.ARGUMENTS, tag.DATA):
                self._repeated.add(name)
            self._values[name] = value
        self._content.clear()
        self._element = self._suspected_end = None
        top = self._outside.fenced if self._wrapping_run else self._outside.top
        self._syntax, self._field = (self._outside.any_tag, None) if self._in_execution else (top, self._message)

    def _add(self, text: str) -> None:
        if not text:
            return
        if self._field:
            self._show(self._field, text)
            if self._element in (tag.QUESTION, tag.EXPLANATION):
                self._content.append(text)
        elif self._element:
            if self._element not in tag.THOUGHTS:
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
