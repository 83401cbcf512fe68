"""A walk's output: written to this attempt's reply, and kept in `Walk.unsent` until a reply is accepted."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from errandry.replies.tags.writing import TagWriter, Write
from errandry.strategies.tree.walk import Unsent

TextSource = Callable[[Write | None], Awaitable[str]]
"""Produces a text, and streams it to the function given, if any."""

# Parts of one message are paragraphs. The parser trims the first break.
_PARAGRAPH = "\n\n"


class WalkOutput:
    """First writes the messages that earlier attempts and turns left unsent. A reply has only the latest draft."""

    def __init__(self, writer: TagWriter, unsent: Unsent) -> None:
        self._writer, self._unsent = writer, unsent
        self._draft_written = False
        for text in unsent.messages:
            self._message(text)

    @property
    def is_empty(self) -> bool:
        return not self._unsent.messages and self._unsent.draft is None

    def say(self, text: str) -> None:
        if text:
            self._message(text)
            self._unsent.messages.append(text)

    async def stream_message(self, source: TextSource) -> str:
        with self._writer.message() as write:
            write(_PARAGRAPH)
            text = await source(write)
        self._unsent.messages.append(text)
        return text

    async def draft(self, title: str | None, source: TextSource, last: bool) -> str:
        """Streams the draft if it is known to be this reply's `last`. Otherwise it is held for `finish_draft`."""
        title = title or self._unsent.title
        if last:
            self._title(title)
            with self._writer.draft() as write:
                text = await source(write)
        else:
            text = await source(None)
        self._unsent.title, self._unsent.draft, self._draft_written = title, text, last
        return text

    def finish_draft(self) -> None:
        if self._unsent.draft is not None and not self._draft_written:
            self._title(self._unsent.title)
            with self._writer.draft() as write:
                write(self._unsent.draft)
            self._draft_written = True

    def ask(self, text: str) -> None:
        self.finish_draft()
        with self._writer.question() as write:
            write(_PARAGRAPH + text)

    def propose(self, tool: str, arguments: Mapping[str, Any], explanation: str) -> None:
        self.finish_draft()
        self._writer.tool(tool, arguments, explanation and _PARAGRAPH + explanation)

    def _message(self, text: str) -> None:
        with self._writer.message() as write:
            write(_PARAGRAPH + text)

    def _title(self, title: str | None) -> None:
        if title:
            with self._writer.title() as write:
                write(title)
