"""One run's events, from RUN_STARTED to RUN_FINISHED or RUN_ERROR."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ag_ui import core as ag

from errandry import events
from errandry.formats.jsontext import Json
from errandry.resources import Approval, Conversation, Draft, Message, Page
from errandry.store import Unavailable, conversations, drafts
from errandry.store.pages import Paging
from errandry_services.gateway.ag_ui.run_request import MAX_RESUMES, RESTORED
from errandry_services.gateway.ag_ui.start import Start, own_approval
from errandry_services.gateway.ag_ui.view import View, interrupt, waiting_for_staff
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.streaming import StreamItem, follow

_UNENDED = ("pending", "approved", "running")


class AgentRun:
    def __init__(self, caller: Caller, given: ag.RunAgentInput, start: Start) -> None:
        self._caller, self._given, self._start = caller, given, start
        self._view = View(given, start.conversation)
        self._awaited = set(start.turn_ids)
        self._approval: Approval | None = None
        self._proposed = self._staff_approval_id = ""
        self._ending: events.Event | None = None
        self._usage: list[ag.TokenUsage] = []

    async def batches(self) -> AsyncGenerator[list[ag.BaseEvent], None]:
        """Only the first batch can raise a refusal. An empty one asks for a heartbeat."""
        batch = await self._opening()
        if self._awaited:
            async with aclosing(follow(self._caller, self._start.cursor)) as arrivals:
                async for items in arrivals:
                    try:
                        for item in items:
                            batch += await self._translate(item)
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
        batch += view.open(self._awaited, *(([], {}) if given.messages else await _history(self._caller, conversation)))
        pending = conversation.pending_approval
        for approval_id in dict.fromkeys([*view.open_calls()[-MAX_RESUMES:], *([pending.id] if pending else [])]):
            approval = await own_approval(self._caller, conversation.id, approval_id)
            if approval and approval.status == "pending":
                self._approval = approval
                batch += self._await_staff(approval)
            elif approval and approval.status not in _UNENDED:
                batch += view.result(approval.id, approval.status, approval.result or approval.reason)
        return batch

    async def _translate(self, item: StreamItem) -> list[ag.BaseEvent]:
        if item.event["type"] == "approval.resolved" and item.event["approval_id"] == self._staff_approval_id:
            self._awaited.update(filter(None, [item.event["next_turn_id"]]))
            self._approval = None
        if item.event["turn_id"] not in self._awaited:
            return []
        event = events.parse_event(item.event)
        batch = list(self._view.show(event))
        if isinstance(event, events.TaskSwitched) and event.to and self._view.is_news(event):
            found = await drafts.as_of(self._caller.gateway.db, event.conversation_id, event.to, event.created_at)
            batch += self._view.switch(
                event.to, Draft.model_validate(self._caller.sees(Draft, found)) if found else None
            )
        if isinstance(event, events.ApprovalRequested):
            self._proposed = event.approval_id
        if isinstance(event, events.TurnCompleted):
            if event.usage:
                self._usage.append(ag.TokenUsage(**event.usage.model_dump(include=set(ag.TokenUsage.model_fields))))
            if event.outcome == "approval":
                self._approval = await own_approval(self._caller, event.conversation_id, self._proposed)
                if self._approval and self._approval.next_turn_id and not self._approval.background:
                    self._awaited.add(self._approval.next_turn_id)
                elif self._approval and self._approval.status == "pending":
                    batch += self._await_staff(self._approval)
        if event.type in events.TERMINAL_TYPES:
            self._awaited.remove(item.event["turn_id"])
            self._ending = event
        return batch

    def _await_staff(self, approval: Approval) -> list[ag.BaseEvent]:
        """If the run's messages wait behind this call, the reply that follows the call is shown before theirs."""
        if approval.approver != "staff":
            return []
        if not approval.background:
            self._staff_approval_id = approval.id
        return [waiting_for_staff(approval)]

    def _closing(self) -> list[ag.BaseEvent]:
        if self._awaited:
            detail = "The stream was closed before the reply ended. Run again, with no new message, to pick it up."
            return [ag.RunErrorEvent(code="stream_closed", message=detail)]
        if isinstance(self._ending, events.TurnFailed):
            return [ag.RunErrorEvent(code=self._ending.error.code, message=self._ending.error.detail)]
        batch: list[ag.BaseEvent] = []
        outcome: ag.RunFinishedOutcome = ag.RunFinishedSuccessOutcome()
        if (approval := self._approval) and approval.status == "pending" and approval.tool:
            batch += self._view.call(approval.id, approval.tool, approval.arguments)
            outcome = ag.RunFinishedInterruptOutcome(interrupts=[interrupt(approval)])
        elif isinstance(self._ending, events.TurnCancelled):
            outcome = ag.RunFinishedCancelledOutcome()
        given, result = self._given, self._start.handed_off
        finished = ag.RunFinishedEvent(
            thread_id=given.thread_id, run_id=given.run_id, outcome=outcome, result=result, usage=self._usage or None
        )
        return [*batch, finished]


async def _history(caller: Caller, conversation: Conversation) -> tuple[list[ag.Message], Json]:
    """The greeting and the conversation's messages, for a front end that sent none, and their sources by id."""
    said: list[Json] = [{"role": "assistant", "text": conversation.greeting, "attachments": [], "sources": []}]
    paging: Paging | None = Paging()
    while paging:
        page = await conversations.messages(caller.gateway.db, caller.tenant, conversation.id, paging)
        said += caller.sees(Page[Message], page)["items"]
        paging = Paging(page["next"]) if page["next"] else None
    shown = {
        f"{RESTORED}{number}": message
        for number, message in enumerate(said)
        if (message["text"] or message["attachments"]) and message["role"] not in ("tool", "event")
    }
    sources = {message_id: message["sources"] for message_id, message in shown.items() if message["sources"]}
    return [_restored(*each) for each in shown.items()], sources


def _restored(message_id: str, message: Json) -> ag.Message:
    """Files are named in the text, which every front end shows. None could show a part that holds only our id."""
    files = [{name: file[name] for name in ("id", "name", "media_type")} for file in message["attachments"]]
    text = "\n".join(filter(None, [message["text"], *(f"[{file['name']}]" for file in files)]))
    kind = ag.UserMessage if message["role"] == "user" else ag.AssistantMessage
    return kind(id=message_id, content=text, metadata={"attachments": files} if files else None)
