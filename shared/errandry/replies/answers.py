"""A model's text without the reasoning that a bare closing marker ends.

A server whose chat template opens the reasoning itself sends the closing marker alone. Only then does it show that the
text so far was not the answer.
"""

import regex

from errandry.conversation.calls import Completion, Model, Request
from errandry.replies.reasoning import CLOSING, ReasoningFilter
from errandry.replies.tags import TagParser
from errandry.replies.tags.writing import CLEAR, Write

_CLOSING = regex.compile(CLOSING)


def answer_of(text: str) -> str:
    """For a whole completion. A text that has no such reasoning comes back as it is."""
    if not _CLOSING.search(text):
        return text
    pieces: list[str] = []
    stream = AnswerStream(pieces.append, hold=True)
    stream.feed(text)
    stream.close()
    return "".join(pieces) if stream.reasoned else text


async def stream_answer(model: Model, request: Request, write: Write) -> Completion:
    """Calls the model for a field's text. If that turns out to be reasoning, `write` gets `CLEAR`, then the answer."""
    stream = AnswerStream(write, hold=False)
    completion = await model(request, stream.feed)
    stream.close()
    return completion


class AnswerStream:
    """Writes what follows a bare closing marker. What comes before one is held, or written and then cleared."""

    def __init__(self, write: Write, hold: bool) -> None:
        self._write, self._hold = write, hold
        self._parser = TagParser()
        self._pieces: list[str] = []
        self._answer: ReasoningFilter | None = None

    @property
    def reasoned(self) -> bool:
        return self._answer is not None

    def feed(self, text: str) -> None:
        if self._answer:
            if answer := self._answer.feed(text):
                self._write(answer)
            return
        self._pieces.append(text)
        self._parser.feed(text)
        if not self._start_over() and not self._hold:
            self._write(text)

    def close(self) -> None:
        if not self._answer:
            self._parser.close()
            self._start_over()
        if self._answer and (rest := self._answer.close()):
            self._write(rest)

    def _start_over(self) -> bool:
        if (end := self._parser.reasoning_end) is None:
            return False
        self._answer = ReasoningFilter(opened=False)
        if not self._hold:
            self._write(CLEAR)
        self.feed("".join(self._pieces)[end:])
        return True
