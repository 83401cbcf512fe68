"""One run's events, from RUN_STARTED to RUN_FINISHED or RUN_ERROR."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ag_ui import core as ag

from errandry import events
from errandry.resources import Approval, Conversation
from errandry.store import Unavailable, conversations
from errandry.store.pages import Paging
from errandry_services.gateway.ag_ui.start import Start, own_approval
from errandry_services.gateway.ag_ui.view import View, interrupt
from errandry_services.gateway.ag_ui.wishes import MAX_RESUMES, RESTORED
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.following import Delivery, follow

_UNENDED = ("pending", "approved", "running")


class Run:
    def __init__(self, caller: Caller, given: ag.RunAgentInput, start: Start) -> None:
        self._caller, self._given, self._start = caller, given, start
        self._view = View(given, start.conversation)
        self._awaited = set(start.turn_ids)
        self._approval: Approval | None = None
        self._proposed = ""
        self._ending: events.Event | None = None
        self._usage: list[ag.TokenUsage] = []

    async def batches(self) -> AsyncGenerator[list[ag.BaseEvent], None]:
        """Only the first batch can raise a refusal. An empty one asks for a heartbeat."""
        batch = await self._opening()
        if self._awaited:
            async with aclosing(follow(self._caller, self._start.cursor)) as arrivals:
                async for deliveries in arrivals:
                    try:
                        for delivery in deliveries:
                            batch += await self._take(delivery)
                    except Unavailable:
                        break
                    if not self._awaited:
                        break
                    yield batch
                    batch = []
        yield batch + self._closing()

    async def _opening(self) -> list[ag.BaseEvent]:
        given, view, conversation = self._given, self._view, self._start.conversation
        batch: list[ag.BaseEvent] = [
            ag.RunStartedEvent(thread_id=given.thread_id, run_id=given.run_id, protocol_version=ag.PROTOCOL_VERSION)
        ]
        batch += view.open(self._awaited, [] if given.messages else await _history(self._caller, conversation))
        pending = conversation.pending_approval
        for approval_id in dict.fromkeys([*view.open_calls()[-MAX_RESUMES:], *([pending.id] if pending else [])]):
            approval = await own_approval(self._caller, conversation.id, approval_id)
            if approval and approval.status == "pending":
                self._approval = approval
            elif approval and approval.status not in _UNENDED:
                batch += view.result(approval.id, approval.status, approval.result or approval.reason)
        return batch

    async def _take(self, delivery: Delivery) -> list[ag.BaseEvent]:
        if delivery.event["turn_id"] not in self._awaited:
            return []
        event = events.parse_event(delivery.event)
        if isinstance(event, events.ApprovalRequested):
            self._proposed = event.approval_id
        if isinstance(event, events.TurnCompleted):
            if event.usage:
                self._usage.append(ag.TokenUsage(**event.usage.model_dump()))
            if event.outcome == "approval":
                self._approval = await own_approval(self._caller, event.conversation_id, self._proposed)
                if self._approval and self._approval.next_turn_id:  # Consent already stood, so the run goes on.
                    self._awaited.add(self._approval.next_turn_id)
        if event.type in events.TERMINAL_TYPES:
            self._awaited.remove(delivery.event["turn_id"])
            self._ending = event
        return list(self._view.show(event))

    def _closing(self) -> list[ag.BaseEvent]:
        if self._awaited:
            detail = "The stream was closed before the reply ended. Run again, with no new message, to pick it up."
            return [ag.RunErrorEvent(code="stream_closed", message=detail)]
        if isinstance(self._ending, events.TurnFailed):
            return [ag.RunErrorEvent(code=self._ending.error.code, message=self._ending.error.detail)]
        batch: list[ag.BaseEvent] = []
        outcome: ag.RunFinishedOutcome = ag.RunFinishedSuccessOutcome()
        if (approval := self._approval) and approval.status == "pending":
            batch += self._view.call(approval.id, approval.tool, approval.arguments)
            outcome = ag.RunFinishedInterruptOutcome(interrupts=[interrupt(approval)])
        elif isinstance(self._ending, events.TurnCancelled):
            outcome = ag.RunFinishedCancelledOutcome()
        given, result = self._given, self._start.handed_off
        finished = ag.RunFinishedEvent(
            thread_id=given.thread_id, run_id=given.run_id, outcome=outcome, result=result, usage=self._usage or None
        )
        return [*batch, finished]


async def _history(caller: Caller, conversation: Conversation) -> list[ag.Message]:
    """The greeting and all that was said, for a front end that comes with nothing."""
    said = [("assistant", conversation.greeting)]
    paging: Paging | None = Paging()
    while paging:
        page = await conversations.messages(caller.gateway.db, caller.tenant, conversation.id, paging)
        said += [(message["role"], message["text"]) for message in page["items"]]
        paging = Paging(page["next"]) if page["next"] else None
    return [
        (ag.UserMessage if role == "user" else ag.AssistantMessage)(id=f"{RESTORED}{number}", content=text)
        for number, (role, text) in enumerate(said)
        if text and role != "tool"
    ]
