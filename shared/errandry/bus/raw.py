"""The model's raw text, on its way from an llm worker to a parser worker.

An entry is `INDEX KIND TEXT`. The kind is `text`, or it ends the log: `stored` once the whole reply is in Postgres,
with the row that Postgres gave back, or `void` if the attempt was given up.
"""

from collections.abc import Iterable

from errandry.bus import keys
from errandry.bus.bus import Bus
from errandry.bus.subscriber import Inbox
from errandry.formats import jsontext
from errandry.formats.jsontext import Json


class RawWriter:
    def __init__(self, bus: Bus, conversation_id: str, claim: int) -> None:
        self.key = keys.raw_log(conversation_id, claim)
        self._bus = bus
        self._log = bus.log(self.key, self.key)

    def write(self, text: str) -> None:
        self._append("text", text)

    def close(self, stored: Json | None) -> None:
        self._append(*(("stored", jsontext.dumps(stored).decode()) if stored else ("void", "")))
        self._log.close()
        if not stored:
            self._bus.delete(self.key)

    def _append(self, kind: str, text: str) -> None:
        self._log.append(f"{len(self._log.entries) + 1} {kind} {text}".encode())


class RawReader:
    """Reads a log's entries in order, each once, even if pub/sub loses or repeats messages."""

    def __init__(self, bus: Bus, key: str, inbox: Inbox) -> None:
        self._bus, self._key, self._inbox = bus, key, inbox
        self._index = 0

    async def read(self, timeout_s: float) -> list[tuple[str, str]] | None:
        """The next `(kind, text)` pairs, or None if nothing came in that time."""
        await self._inbox.wait(timeout_s)
        messages = self._inbox.take()
        silent = not messages and not self._inbox.stale
        entries = self._in_order(messages)
        if self._inbox.stale or silent:
            self._inbox.stale = False
            entries += self._in_order(await self._bus.entries(self._key, self._index))
        return None if silent and not entries else entries

    def _in_order(self, messages: Iterable[bytes]) -> list[tuple[str, str]]:
        entries = []
        for message in messages:
            index, kind, text = message.decode().split(" ", 2)
            if int(index) == self._index + 1:
                self._index += 1
                entries.append((kind, text))
            elif int(index) > self._index:
                self._inbox.stale = True
        return entries
