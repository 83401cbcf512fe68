"""A walk's output: written to this attempt's reply, and kept in `Walk.unsent` until a reply is accepted."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from errandry.replies.tags.writing import TagWriter, Write
from errandry.strategies.plain_text import Written
from errandry.strategies.tree.walk import Unsent

TextSource = Callable[[Write | None], Awaitable[Written]]
"""Produces a text, and streams it to the function given, if any."""

DataSource = Callable[[str], Awaitable[Mapping[str, Any]]]

# Parts of one message are paragraphs. The parser trims the first break.
_PARAGRAPH = "\n\n"


class WalkOutput:
    """First writes the messages that earlier attempts and turns left unsent. A reply has only the latest draft."""

    def __init__(self, writer: TagWriter, unsent: Unsent, data: DataSource | None) -> None:
        self._writer, self._unsent, self._data = writer, unsent, data
        self._draft_written = self._awaits_data = False
        self._messages_written = 0
        self._write_messages()

    def is_empty(self, asides: int = 0) -> bool:
        """Whether it holds nothing but so many messages."""
        return len(self._unsent.messages) <= asides and self._unsent.draft is None

    def say(self, text: str) -> None:
        if text:
            self._unsent.messages.append(text)
            self._write_messages()

    async def stream_message(self, source: TextSource) -> str:
        with self._writer.message() as write:
            write(_PARAGRAPH)
            text, remark = await source(write)
        self._unsent.messages.append(text)
        self._messages_written += 1
        self.say(remark)
        return text

    async def draft(self, title: str | None, source: TextSource, last: bool, is_locked: bool = False) -> str:
        """Streams the draft if it is known to be this reply's `last`. Otherwise it is held for `finish_draft`."""
        title = title or self._unsent.title
        if last:
            self._title(title)
            with self._writer.draft(then_data=bool(self._data)) as write:
                text, remark = await source(write)
        else:
            text, remark = await source(None)
        self._unsent.title, self._unsent.draft, self._unsent.is_locked = title, text, is_locked
        self._draft_written, self._awaits_data = last, last and bool(self._data)
        self.say(remark)
        return text

    async def write_data(self) -> None:
        """Follows the commit of a streamed draft, so that bad data does not cost the text."""
        if self._data and self._awaits_data:
            self._writer.data(await self._data(self._unsent.draft or ""))
            self._awaits_data = False
            self._write_messages()

    async def finish_draft(self) -> None:
        if self._unsent.draft is not None and not self._draft_written:
            self._title(self._unsent.title)
            with self._writer.draft(then_data=bool(self._data)) as write:
                write(self._unsent.draft)
            self._draft_written, self._awaits_data = True, bool(self._data)
        await self.write_data()

    async def ask(self, text: str) -> None:
        await self.finish_draft()
        with self._writer.question() as write:
            write(_PARAGRAPH + text)

    async def propose(self, tool: str, arguments: Mapping[str, Any], explanation: str) -> None:
        await self.finish_draft()
        self._writer.tool(tool, arguments, explanation and _PARAGRAPH + explanation)

    def _write_messages(self) -> None:
        while not self._awaits_data and self._messages_written < len(self._unsent.messages):
            with self._writer.message() as write:
                write(_PARAGRAPH + self._unsent.messages[self._messages_written])
            self._messages_written += 1

    def _title(self, title: str | None) -> None:
        if title:
            with self._writer.title() as write:
                write(title)
