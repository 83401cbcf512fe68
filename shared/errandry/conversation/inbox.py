"""What a turn has to answer: all that has come in since the assistant's last reply, sorted by who sent it."""

from collections.abc import Sequence
from dataclasses import dataclass

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import Entry, TurnContext

QUESTION_MARKS = ("?", "？", "؟")
_NO_TURN = ("waiting", "superseded", "expired")
"""No turn follows a foreground call that gets one of these statuses."""


@dataclass(frozen=True, slots=True)
class Inbox:
    said: Sequence[Entry]
    """The user's messages that no colleague has answered, if one of them asks for a reply.

    Only these can answer a question or accept a text.
    """
    news: Sequence[Entry]
    """The events that ask for a reply."""
    outcomes: Sequence[Entry]
    """The results of calls, which the user has not been told."""
    open_calls: Sequence[ToolCall]
    """The calls with no outcome yet. One that has ended is open to a turn that was queued before its outcome."""
    answers_colleague: bool
    """Whether the last thing that the user was shown is a colleague's message."""
    is_return: bool
    """Whether the user comes back to this task, after talking to another since its last reply."""

    @property
    def is_interrupted(self) -> bool:
        """Whether the user's words may be about something else than this task's last reply."""
        return self.answers_colleague or self.is_return

    @classmethod
    def of(cls, context: TurnContext) -> "Inbox":
        history, entries = context.history, unanswered(context.history)
        agent = max((place for place, entry in enumerate(entries) if entry.role == "agent"), default=-1)
        said = [entry for entry in entries[agent + 1 :] if entry.role == "user"]
        background = {tool.name for tool in context.tools if tool.background}
        latest = {entry.call.id: entry for entry in history if entry.role == "tool" and entry.call}
        waiting = [entry.call for entry in latest.values() if entry.call and entry.status == "waiting"]

        def is_outcome(entry: Entry) -> bool:
            has_turn = entry is history[-1] or bool(entry.call and entry.call.name in background)
            return entry.status not in _NO_TURN or (entry.status == "expired" and has_turn)

        return cls(
            said=said if any(entry.has_turn for entry in said) else [],
            news=[entry for entry in entries if entry.role == "event" and entry.has_turn],
            outcomes=[entry for entry in entries if entry.role == "tool" and is_outcome(entry)],
            open_calls=list({call.id: call for call in (*waiting, *context.open_calls)}.values()),
            answers_colleague=agent >= 0,
            is_return=bool(said) and _has_left(context, said[-1]),
        )


def _has_left(context: TurnContext, message: Entry) -> bool:
    left = [entry.exchange for entry in context.others if entry.role == "user" and entry.exchange < message.exchange]
    replies = [entry.exchange for entry in context.history if entry.role == "assistant"] if left else []
    return bool(replies) and replies[-1] < left[-1]


def unanswered(history: Sequence[Entry]) -> Sequence[Entry]:
    """The entries after the assistant's last reply."""
    last = max((place for place, entry in enumerate(history) if entry.role == "assistant"), default=-1)
    return history[last + 1 :]


def first_unanswered(history: Sequence[Entry]) -> int:
    """The first exchange that this turn answers."""
    due = (entry for entry in unanswered(history) if entry.status not in _NO_TURN)
    return next(due, history[-1]).exchange


def is_late(result: Entry, history: Sequence[Entry]) -> bool:
    """Whether a call's result came after the conversation had gone on, and so begins an exchange."""
    return next(entry for entry in history if entry.exchange == result.exchange) is result


def last_reply(history: Sequence[Entry]) -> Entry | None:
    return next((entry for entry in reversed(history) if entry.role == "assistant"), None)


def last_shown(history: Sequence[Entry]) -> Entry | None:
    """The last message to the user, from the assistant or a colleague."""
    return next((entry for entry in reversed(history) if entry.role in ("assistant", "agent")), None)


def has_question(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


def may_find_language(context: TurnContext) -> bool:
    """Whether a model may be asked for the user's language. For news alone, it would give the backend's."""
    inbox = Inbox.of(context)
    return bool(inbox.said) or (not inbox.news and any(entry.role == "user" for entry in context.history))


def is_early(message: Entry, shown_at: float | None) -> bool:
    """Whether a message's sender had not seen what was written at the timestamp `shown_at`, and so cannot answer it."""
    seen_until = message.seen_until or message.created_at
    return shown_at is not None and seen_until is not None and seen_until.timestamp() < shown_at
