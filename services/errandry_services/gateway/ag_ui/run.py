"""One run's events, from RUN_STARTED to RUN_FINISHED or RUN_ERROR."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ag_ui import core as ag

from errandry import events
from errandry.formats.jsontext import Json
from errandry.resources import Approval, Conversation, Draft, Message, Page
from errandry.resources.approvals import UNENDED
from errandry.store import Unavailable, conversations, drafts
from errandry.store.pages import Paging
from errandry_services.gateway.ag_ui.run_request import MAX_RESUMES, RESTORED
from errandry_services.gateway.ag_ui.start import Start
from errandry_services.gateway.ag_ui.view import View, interrupt, waiting_for_staff
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.runs import Update


class AgentRun:
    def __init__(self, caller: Caller, given: ag.RunAgentInput, start: Start) -> None:
        self._caller, self._given, self._start, self._run = caller, given, start, start.run
        self._view = View(given, start.conversation)

    async def batches(self) -> AsyncGenerator[list[ag.BaseEvent], None]:
        """Only the first batch can raise a refusal. An empty one asks for a heartbeat."""
        batch, is_cut = await self._opening(), False
        async with aclosing(self._run.follow()) as arrivals:
            async for updates in arrivals:
                try:
                    for update in updates:
                        batch += await self._translate(update)
                except Unavailable:
                    is_cut = True
                    break
                yield batch
                batch = []
        yield batch + self._closing(is_cut or bool(self._run.turn_ids))

    async def _opening(self) -> list[ag.BaseEvent]:
        given, view, conversation = self._given, self._view, self._start.conversation
        batch: list[ag.BaseEvent] = [
            ag.RunStartedEvent(thread_id=given.thread_id, run_id=given.run_id, protocol_version=ag.PROTOCOL_VERSION)
        ]
        history = ([], {}) if given.messages else await _history(self._caller, conversation)
        batch += view.open(self._run.turn_ids, *history)
        pending, self._run.approval = conversation.pending_approval, None
        for approval_id in dict.fromkeys([*view.open_calls()[-MAX_RESUMES:], *([pending.id] if pending else [])]):
            approval = await self._run.read_approval(approval_id)
            if approval and approval.status == "pending":
                self._run.hold(approval)
                batch += await self._translate(approval)
            elif approval and approval.status not in UNENDED:
                batch += view.result(approval.id, approval.status, approval.result or approval.reason)
        return batch

    async def _translate(self, update: Update) -> list[ag.BaseEvent]:
        if isinstance(update, Approval):
            return [waiting_for_staff(update)] if update.approver == "staff" else []
        batch = list(self._view.show(update))
        if isinstance(update, events.TaskSwitched) and update.to and self._view.is_news(update):
            found = await drafts.as_of(self._caller.gateway.db, update.conversation_id, update.to, update.created_at)
            batch += self._view.switch(
                update.to, Draft.model_validate(self._caller.sees(Draft, found)) if found else None
            )
        return batch

    def _closing(self, is_cut: bool) -> list[ag.BaseEvent]:
        ending = self._run.ending
        if is_cut:
            detail = "The stream was closed before the reply ended. Run again, with no new message, to pick it up."
            return [ag.RunErrorEvent(code="stream_closed", message=detail)]
        if isinstance(ending, events.TurnFailed):
            return [ag.RunErrorEvent(code=ending.error.code, message=ending.error.detail)]
        batch: list[ag.BaseEvent] = []
        outcome: ag.RunFinishedOutcome = ag.RunFinishedSuccessOutcome()
        if (approval := self._run.approval) and approval.status == "pending" and approval.tool:
            batch += self._view.call(approval.id, approval.tool, approval.arguments)
            outcome = ag.RunFinishedInterruptOutcome(interrupts=[interrupt(approval)])
        elif isinstance(ending, events.TurnCancelled):
            outcome = ag.RunFinishedCancelledOutcome()
        given, result = self._given, self._start.handed_off
        usage = [ag.TokenUsage(**each.model_dump(include=set(ag.TokenUsage.model_fields))) for each in self._run.usage]
        finished = ag.RunFinishedEvent(
            thread_id=given.thread_id, run_id=given.run_id, outcome=outcome, result=result, usage=usage or None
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
