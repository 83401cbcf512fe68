"""A conversation's events as one text that only grows. No I/O."""

from collections.abc import Iterator

from errandry import events
from errandry_services.gateway.problems import BrokenReply

_RESET = "The reply was interrupted, and the text so far is not whole. Ask again, or regenerate it."


class TextReply:
    """Messages, drafts and consent links, with a blank line between them. Each method yields the text to send."""

    def __init__(self, follows_text: bool) -> None:
        self._has_text = follows_text
        self._field: str | None = None
        self._unconfirmed: dict[str, list[str]] = {}
        """What has been sent of each field of the running attempt."""
        self._turn_id: str | None = None

    def paragraphs(self, *texts: str | None) -> Iterator[str]:
        for text in texts:
            if text and text.strip():
                self._field = None
                yield from self._write("", text)

    def show(self, event: events.Event) -> Iterator[str]:
        match event:
            case events.MessageDelta():
                yield from self._add("message", event)
            case events.DraftDelta():
                yield from self._add(event.field, event)
            case events.MessageCompleted():
                yield from self._complete("message", event.text)
            case events.DraftCompleted() if event.turn_id:
                # A draft that kept its title has streamed none, and it is too late to put it first.
                if "title" in self._unconfirmed or "text" not in self._unconfirmed:
                    yield from self._complete("title", event.title or "")
                yield from self._complete("text", event.text)
            case events.MessageAdded(role="agent"):
                yield from self.paragraphs(event.text)
            case events.ApprovalRequested(status="pending", approver="user"):
                yield from self.paragraphs(event.url)
            case events.TurnStarted():
                self._field = None
            case events.TurnFailed() if self._unconfirmed and event.turn_id == self._turn_id:
                raise BrokenReply(event.error.code, event.error.detail)
            case events.TurnReset() | events.TurnCancelled() | events.TurnCompleted() if event.turn_id == self._turn_id:
                self.check_whole()

    def check_whole(self) -> None:
        if self._unconfirmed:
            raise BrokenReply("reply_interrupted", _RESET)

    def _add(self, field: str, delta: events.DeltaEvent) -> Iterator[str]:
        self._turn_id = delta.turn_id
        self._unconfirmed.setdefault(field, []).append(delta.text)
        yield from self._write(field, delta.text)

    def _complete(self, field: str, whole: str) -> Iterator[str]:
        sent = "".join(self._unconfirmed.pop(field, ()))
        if not whole.startswith(sent.rstrip()):
            raise BrokenReply("reply_interrupted", _RESET)
        yield from self._write(field, whole[len(sent) :])

    def _write(self, field: str, text: str) -> Iterator[str]:
        if field != self._field and (text := text.lstrip("\n")):
            text = f"\n\n{text}" if self._has_text else text
            self._field = field
        if text:
            self._has_text = True
            yield text
