"""Holds a reply back while it shows the user nothing, so that a question can still take its place."""

from collections.abc import Callable

from errandry.replies.tags import ParsedReply, TagParser
from errandry.replies.tags.writing import Write

MAX_HELD_CHARS = 50_000
"""The limit on a reply's length sees only what is released."""


class HeldReply:
    """`may_show` is asked once, at the first text for the user. If it refuses, all is held until `release`."""

    def __init__(self, write: Write, opening: str, typed: bool, may_show: Callable[[ParsedReply], bool]) -> None:
        self._write, self._may_show = write, may_show
        self._parser: TagParser | None = TagParser(typed=typed)
        self._held: list[str] | None = [opening]
        self._chars = 0

    @property
    def is_shown(self) -> bool:
        return self._held is None

    def write(self, text: str) -> None:
        if self._held is None:
            self._write(text)
            return
        self._held.append(text)
        self._chars += len(text)
        if self._chars > MAX_HELD_CHARS:
            self.release()
        elif self._parser and self._parser.feed(text):
            reply, self._parser = self._parser.reply, None
            if self._may_show(reply):
                self.release()

    def release(self) -> None:
        if self._held is not None:
            text, self._held = "".join(self._held), None
            self._write(text)
