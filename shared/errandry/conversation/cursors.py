"""A reader's position in a conversation's events."""

import re
from dataclasses import dataclass

from errandry.errors import ErrandryError

_FORM = re.compile(r"([0-9a-f]{8})-([0-9]{1,9})(?:-([0-9]{1,9})-([0-9]{1,9}))?")


@dataclass(slots=True)
class Cursor:
    """The last stored event that was read, and the last delta of the attempt that was streaming then.

    An attempt's `stream` is the sequence of the stored event that opened it, so a cursor names only what
    Postgres knows, and outlives Redis.
    """

    conversation_id: str
    sequence: int = 0
    stream: int = 0
    index: int = 0

    def __str__(self) -> str:
        stored = f"{self.conversation_id[-8:]}-{self.sequence}"
        return f"{stored}-{self.stream}-{self.index}" if self.index else stored

    @classmethod
    def parse(cls, conversation_id: str, text: str) -> "Cursor":
        match = _FORM.fullmatch(text)
        if not match or match[1] != conversation_id[-8:]:
            raise bad_cursor()
        return cls(conversation_id, *(int(number or 0) for number in match.groups()[1:]))


def bad_cursor() -> ErrandryError:
    return ErrandryError("bad_cursor", "This is not a cursor of this list or conversation. Use one that it gave you.")
