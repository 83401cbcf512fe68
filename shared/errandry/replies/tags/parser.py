"""Reads a reply as it streams: no I/O, linear time, and the same result however the text is cut into chunks."""

from collections.abc import Collection

from errandry.replies.tags.fields import Delta
from errandry.replies.tags.reader import Reader
from errandry.replies.tags.reply import ParsedReply

MAX_WITHDRAWALS = 8
"""Each withdrawal gives all the text again. After this many, the rest waits for `close`."""


class TagParser:
    """`feed` it each chunk, then `close` it and read `reply`. The deltas of a field add up to that field.

    Text can turn out to have been reasoning after it was given out. That call adds one to `withdrawals`: all earlier
    deltas are then void, and those that it returns begin anew.

    If `user_facing` is given, a call's explanation joins the message only if the call names one of those tools. Any
    other may be meant for staff, also when the model has misspelt the tool's name.

    `typed` is the task's `is_typed`. Without it, `<facts>` and `<data>` are text like any other.
    """

    def __init__(self, user_facing: Collection[str] | None = None, typed: bool = False) -> None:
        self.withdrawals = 0
        self.reasoning_end: int | None = None
        """Where in the text the marker stands that closed reasoning which was never opened."""
        self._user_facing, self._typed = user_facing, typed
        self._reader = Reader(user_facing, typed, after_reasoning=False)
        self._raw: list[str] = []
        self._has_given = False

    def feed(self, text: str) -> list[Delta]:
        self._raw.append(text)
        self._reader.feed(text)
        return self._deltas(final=False)

    def close(self) -> list[Delta]:
        self._reader.close()
        return self._deltas(final=True)

    @property
    def reply(self) -> ParsedReply:
        return self._reader.reply

    def _deltas(self, final: bool) -> list[Delta]:
        if (end := self._reader.reasoning_end) is not None:
            self.reasoning_end, self._reader = end, Reader(self._user_facing, self._typed, after_reasoning=True)
            self._reader.feed("".join(self._raw)[end:])
            if final:
                self._reader.close()
            self._withdraw()
        if self._reader.cleared:
            self._withdraw()
        if self.withdrawals >= MAX_WITHDRAWALS and not final:
            return []
        if deltas := self._reader.take():
            self._has_given = True
        return deltas

    def _withdraw(self) -> None:
        self.withdrawals += self._has_given
        self._has_given = self._reader.cleared = False


def parse(raw: str, user_facing: Collection[str] | None = None, typed: bool = False) -> ParsedReply:
    """Reads a whole reply."""
    parser = TagParser(user_facing, typed)
    parser.feed(raw)
    parser.close()
    return parser.reply
