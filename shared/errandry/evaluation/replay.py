"""A tree's case as a conversation in memory. It does between turns what the store's routines do for the workers."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import CurrentDraft, Entry, ToolSpec, TurnContext
from errandry.conversation.history import window
from errandry.conversation.scope import served_name
from errandry.errors import ErrandryError
from errandry.evaluation.contexts import user_text
from errandry.evaluation.model import CaseMessage
from errandry.formats.diagnostics import quoted
from errandry.formats.schemas import argument_diagnostic
from errandry.replies.validation import ValidReply

_UNDECIDED = ("expired", "superseded")
"""No turn follows a foreground call that ends with one of these."""


class Mismatch(Exception):
    """A case's message that the conversation cannot take at that point."""


def draft_after(reply: ValidReply, earlier: CurrentDraft | None) -> CurrentDraft | None:
    if reply.draft is None:
        return earlier
    version, title = (earlier.version, earlier.title) if earlier else (0, None)
    return CurrentDraft(version + 1, reply.title or title, reply.draft, reply.data)


@dataclass(slots=True)
class _Turn:
    exchange: int
    by_user: bool = False
    calls: int = 0
    """How many calls have led to it."""


@dataclass(slots=True)
class _OpenCall:
    call: ToolCall
    spec: ToolSpec
    turn: _Turn
    is_detached: bool = False


class Replay:
    """`context` holds what the conversation has kept so far. Its `history` is filled in for each turn."""

    def __init__(self, context: TurnContext, tool_calls_per_message: int) -> None:
        self.context = context
        self._call_limit = math.inf if context.task.tree and context.task.tree.loops else tool_calls_per_message
        self._tools = {spec.name: spec for spec in context.tools}
        self._history: list[Entry] = []
        self._queued: list[_Turn] = []
        self._turn = _Turn(0)
        self._open: list[_OpenCall] = []
        self._now = context.now

    def turns(self, messages: Sequence[CaseMessage]) -> Iterator[tuple[int, TurnContext]]:
        """Yields each turn with the index of the latest message. Call `complete` after each. Raises `Mismatch`."""
        for index, message in enumerate(messages):
            if message.role == "assistant":
                continue
            self._now = message.created_at or self._now
            if self.context.assistant and message.task != served_name(self.context):
                self._accept_for_other_task(message)
                continue
            try:
                (self._accept if message.is_incoming else self._take_result)(message)
                if index == len(messages) - 1:
                    self._check_end(message)
            except (Mismatch, ErrandryError) as error:
                cause = error.detail if isinstance(error, ErrandryError) else error
                raise Mismatch(f"messages[{index}] does not fit the walk. {cause}") from None
            while self._advance():
                yield index, self._turn_context(self.context.now if index == len(messages) - 1 else self._now)
        if self._queued and (held := self._foreground):
            raise Mismatch(
                f"A message still waits behind the call to {quoted(held.call.name)}, which no message can "
                "supersede. Add a `tool` message with that call's result."
            )

    def complete(self, reply: ValidReply, state: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
        context = self.context
        language = context.user.language or reply.language or context.language
        draft = draft_after(reply, context.draft)
        self.context = replace(context, state=state, facts=facts, language=language, draft=draft)
        call = ToolCall(f"call_{len(self._history)}", reply.tool, reply.arguments or {}) if reply.tool else None
        version = draft.version if draft and reply.draft else None
        self._add(Entry("assistant", reply.message, self._turn.exchange, call=call, draft_version=version))
        if call:
            self._open.append(proposed := _OpenCall(call, self._tools[call.name], self._turn))
            if proposed.spec.background:
                self._detach(proposed)
        if any(turn.by_user for turn in self._queued):
            self._supersede()

    @property
    def _foreground(self) -> _OpenCall | None:
        return next((each for each in self._open if not each.spec.background), None)

    @property
    def _last_exchange(self) -> int:
        return max((entry.exchange for entry in self._history), default=0)

    def _advance(self) -> bool:
        """Starts the next turn, if one may run. A call that needs no consent is running, and holds them all."""
        self._queued.sort(key=lambda turn: turn.exchange)
        held = self._foreground
        if not self._queued or (held and (self._queued[0].by_user or not held.spec.needs_consent)):
            return False
        if held:
            self._detach(held)
        self._turn = self._queued.pop(0)
        # It takes in the later messages that have no turn.
        before = self._queued[0].exchange if self._queued else math.inf
        silent = [entry.exchange for entry in self._history if not entry.has_turn and entry.exchange < before]
        self._turn.exchange = max([self._turn.exchange, *silent])
        return True

    def _turn_context(self, now: datetime) -> TurnContext:
        context = self.context
        most = None if context.assistant else context.task.max_history_entries
        history = sorted((e for e in self._history if e.exchange <= self._turn.exchange), key=lambda e: e.exchange)
        has_tools = self._turn.calls < self._call_limit and not self._foreground
        return replace(
            context,
            turn_id=f"turn_{len(self._history)}",
            now=now,
            # The store always gives a turn the exchange before its own.
            history=window(history, most if most is None else max(most, 1), sys.maxsize),
            tools=context.tools if has_tools else [],
            open_calls=[each.call for each in self._open],
        )

    def _accept(self, message: CaseMessage) -> None:
        text = user_text(message, self.context.task, self.context.draft, self.context.language)
        if message.has_turn and message.role == "user":
            self._supersede()
        entry = Entry(message.role, text, self._last_exchange + 1, message.action, message.transcribed)
        self._add(replace(entry, has_turn=message.has_turn))
        if message.has_turn:
            self._queued.append(_Turn(entry.exchange, message.role == "user"))

    def _accept_for_other_task(self, message: CaseMessage) -> None:
        """Of another task's messages, the walk learns only that the user has left it."""
        if message.role == "user" and message.has_turn:
            self._supersede()
            self._history.append(Entry("user", message.text, self._last_exchange + 1, task=message.task))

    def _supersede(self) -> None:
        """A message waits behind a call that is for staff, or that needs no consent and so is running."""
        if (held := self._foreground) and held.spec.awaits_user:
            self._resolve(held, held.call, "superseded", "")

    def _take_result(self, message: CaseMessage) -> None:
        if not self._open:
            at = self.context.state.get("at")
            place = f"waits at {quoted(at)}" if at else "has ended" if self._history else "has not begun"
            raise Mismatch(f"It is a tool's result, but no call is proposed: the walk {place}.")
        ended = next((each for each in self._open if message.tool in (None, each.call.name)), self._open[-1])
        call, spec, name, status = ended.call, ended.spec, quoted(ended.call.name), message.status
        if message.tool not in (None, call.name):
            raise Mismatch(f"It is a result of {quoted(message.tool or '')}, but the walk has proposed {name}.")
        if status == "waiting":  # The replay detaches a call by itself, when the store would.
            return
        if "arguments" in message.model_fields_set:
            call = replace(call, arguments=spec.unbound(message.arguments))
        is_edited, has_run = call != ended.call, status not in ("denied", *_UNDECIDED)
        if not spec.needs_consent and (is_edited or not has_run):
            raise Mismatch(f"{name} needs no consent, so its call cannot be {'edited' if is_edited else status}.")
        if status == "superseded" and (spec.approver == "staff" or spec.background):
            where = "in the background" if spec.background else "for staff"
            raise Mismatch(f"{name} waits {where}, so its call cannot be superseded.")
        if is_edited and not has_run:
            raise Mismatch(f"A call that is {status} cannot be edited. Remove `arguments`.")
        if is_edited and (diagnostic := argument_diagnostic(spec.parameters, call.arguments)):
            raise Mismatch(f"Its `arguments` replace all those of the call to {name}, and are not valid: {diagnostic}")
        self._resolve(ended, call, status, message.text)

    def _check_end(self, last: CaseMessage) -> None:
        if not self._queued:
            raise Mismatch(f"No turn follows a call that is {last.status}. End with the user's next message.")

    def _detach(self, held: _OpenCall) -> None:
        if not held.is_detached:
            held.is_detached = True
            self._add(Entry("tool", "", held.turn.exchange, call=held.call, status="waiting"))

    def _resolve(self, ended: _OpenCall, ran: ToolCall, status: str, text: str) -> None:
        self._open.remove(ended)
        exchange = self._last_exchange + 1 if ended.is_detached else ended.turn.exchange
        self._add(Entry("tool", text, exchange, call=ran, status=status))
        if ended.spec.background or status not in _UNDECIDED:
            self._queued.append(_Turn(exchange, calls=ended.turn.calls + 1))

    def _add(self, entry: Entry) -> None:
        # A tree compares these times, to tell whether a message was sent before the question that it follows.
        created_at = self._now + timedelta(milliseconds=len(self._history))
        self._history.append(replace(entry, created_at=created_at, task=served_name(self.context)))
