"""A front end's copy of a thread, and the AG-UI events that keep it in step with the conversation. No I/O."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from ag_ui import core as ag

from errandry import events
from errandry.conversation.cursors import Cursor
from errandry.formats import jsontext
from errandry.resources import Approval, Conversation, Draft, Source

DRAFT_GROWTH = 1 / 32
"""JSON Patch cannot append to a string, so a streaming draft is sent whole, each time it has grown by this share."""
SOURCES = "messageSources"
"""The state's key for the sources of each message that has any, by its id."""


class View:
    def __init__(self, run: ag.RunAgentInput, conversation: Conversation) -> None:
        self._messages = list(run.messages)
        self._their_state = run.state if isinstance(run.state, dict) else {}
        self._sources = known if isinstance(known := self._their_state.get(SOURCES), dict) else {}
        self._conversation_id = conversation.id
        self._saved = _saved(conversation.draft)
        self._facts = conversation.facts
        self._task = conversation.current_task
        self._sequence = Cursor.parse(conversation.id, conversation.cursor).sequence
        self._message_id: str | None = None
        self._parts: dict[str, list[str]] = {"message": [], "title": [], "text": []}
        self._draft_chars = self._sent_chars = 0
        self._last_reply: ag.AssistantMessage | None = None
        self._steps: list[str] = []

    def open(
        self, turn_ids: Iterable[str], history: list[ag.Message], sources: dict[str, Any]
    ) -> Iterator[ag.BaseEvent]:
        """`turn_ids` are about to be shown from their start, so what an earlier run showed of them is removed."""
        if history:
            self._messages, self._sources = history, sources
            yield ag.MessagesSnapshotEvent(messages=list(history))
        for turn_id in turn_ids:
            yield from self._void_message(turn_id)
        ours: dict[str, Any] = {"conversationId": self._conversation_id, "draft": self._saved, "facts": self._facts}
        if self._sources or SOURCES in self._their_state:
            ours[SOURCES] = self._sources_of_shown()
        yield ag.StateSnapshotEvent(snapshot=self._their_state | ours | ({"task": self._task} if self._task else {}))

    def is_news(self, event: events.StoredEvent) -> bool:
        """An earlier turn that is shown again has an older state than the snapshot."""
        return event.sequence > self._sequence

    def switch(self, task: str, draft: Draft | None) -> Iterator[ag.BaseEvent]:
        """Shows the task that an assistant has turned to, and the draft that it had."""
        if task != self._task:
            self._task, self._saved = task, _saved(draft)
            yield _set("/task", task)
            yield self._show_saved_draft()

    def show(self, event: events.Event) -> Iterator[ag.BaseEvent]:
        match event:
            case events.TurnReset():
                yield from self._void_message(event.turn_id)
                yield from self._drop_unsaved_draft()
            case events.MessageDelta():
                yield from self._say(event.turn_id, event.text)
            case events.MessageCompleted():
                if not event.text.startswith("".join(self._parts["message"])):
                    yield from self._void_message(event.turn_id)
                yield from self._say(event.turn_id, event.text.removeprefix("".join(self._parts["message"])))
                yield from self._end_message()
                yield from self._cite(event.sources)
            case events.DraftDelta():
                yield from self._grow_draft(event)
            case events.DraftCompleted() if self.is_news(event):
                self._saved = _saved(event)
                yield self._show_saved_draft()
            case events.ApprovalRequested() if event.tool:  # A token is told only of the calls that it decides.
                yield from self.call(event.approval_id, event.tool, event.arguments)
            case events.ToolFinished():
                yield from self.result(event.approval_id, event.status, event.result)
            case events.TurnWaiting() | events.TaskSwitched() | events.NodeStarted() | events.NodeCompleted():
                yield ag.CustomEvent(name=f"errandry.{event.type}", value=event.model_dump(mode="json"))
            case events.TurnCompleted() | events.TurnFailed() | events.TurnCancelled():
                yield from self._end_message()
                yield from self._drop_unsaved_draft()
                self._last_reply = None
                if isinstance(event, events.TurnCompleted) and self.is_news(event):
                    yield from self._show_facts(event.facts)

    def call(self, approval_id: str, tool: str, arguments: dict[str, Any]) -> Iterator[ag.BaseEvent]:
        """Shows a proposed call, unless the front end has it already."""
        if approval_id in self._calls():
            return
        text = jsontext.spaced(arguments)
        if (reply := self._last_reply) is None:
            reply = ag.AssistantMessage(id=approval_id)
            self._messages.append(reply)
        reply.tool_calls = [ag.ToolCall(id=approval_id, function=ag.FunctionCall(name=tool, arguments=text))]
        yield ag.ToolCallStartEvent(tool_call_id=approval_id, tool_call_name=tool, parent_message_id=reply.id)
        yield ag.ToolCallArgsEvent(tool_call_id=approval_id, delta=text)
        yield ag.ToolCallEndEvent(tool_call_id=approval_id)

    def result(self, approval_id: str, status: str, text: str | None) -> Iterator[ag.BaseEvent]:
        if approval_id in self.open_calls():
            message_id = f"{approval_id}:result"
            content = jsontext.spaced({"status": status, "result": text})
            self._messages.append(ag.ToolMessage(id=message_id, tool_call_id=approval_id, content=content))
            yield ag.ToolCallResultEvent(message_id=message_id, tool_call_id=approval_id, content=content, role="tool")

    def open_calls(self) -> list[str]:
        """The calls that the front end shows without a result."""
        answered = {message.tool_call_id for message in self._messages if isinstance(message, ag.ToolMessage)}
        return [call for call in self._calls() if call not in answered]

    def _calls(self) -> list[str]:
        replies = (message for message in self._messages if isinstance(message, ag.AssistantMessage))
        return [call.id for reply in replies for call in reply.tool_calls or ()]

    def _say(self, turn_id: str | None, text: str) -> Iterator[ag.BaseEvent]:
        if not text:
            return
        if self._message_id is None:
            self._message_id = f"{turn_id}:{uuid.uuid4().hex[:8]}"
            yield ag.TextMessageStartEvent(message_id=self._message_id, role="assistant")
        self._parts["message"].append(text)
        yield ag.TextMessageContentEvent(message_id=self._message_id, delta=text)

    def _end_message(self) -> Iterator[ag.BaseEvent]:
        if self._message_id:
            self._last_reply = ag.AssistantMessage(id=self._message_id, content="".join(self._parts["message"]))
            self._messages.append(self._last_reply)
            yield ag.TextMessageEndEvent(message_id=self._message_id)
            self._message_id, self._parts["message"] = None, []

    def _cite(self, sources: list[Source]) -> Iterator[ag.BaseEvent]:
        if sources and self._last_reply:
            self._sources = self._sources | {self._last_reply.id: [source.model_dump() for source in sources]}
            yield _set(f"/{SOURCES}", self._sources_of_shown())

    def _sources_of_shown(self) -> dict[str, Any]:
        return {message.id: self._sources[message.id] for message in self._messages if message.id in self._sources}

    def _void_message(self, turn_id: str | None) -> Iterator[ag.BaseEvent]:
        """AG-UI cannot retract text, but a snapshot without the message removes it."""
        yield from self._end_message()
        self._last_reply = None
        kept = [message for message in self._messages if turn_of(message) != turn_id]
        if len(kept) < len(self._messages):
            self._messages = kept
            yield ag.MessagesSnapshotEvent(messages=list(kept))

    def _grow_draft(self, delta: events.DraftDelta) -> Iterator[ag.BaseEvent]:
        self._parts[delta.field].append(delta.text)
        self._draft_chars += len(delta.text)
        if self._draft_chars >= self._sent_chars * (1 + DRAFT_GROWTH):
            self._sent_chars = self._draft_chars
            title = "".join(self._parts["title"]) or (self._saved and self._saved["title"])
            text = "".join(self._parts["text"])
            yield _set("/draft", {"version": None, "title": title, "text": text, "data": None, "sources": []})

    def _drop_unsaved_draft(self) -> Iterator[ag.BaseEvent]:
        if self._draft_chars:
            yield self._show_saved_draft()

    def _show_saved_draft(self) -> ag.StateDeltaEvent:
        self._parts |= {"title": [], "text": []}
        self._draft_chars = self._sent_chars = 0
        return _set("/draft", self._saved)

    def _show_facts(self, facts: dict[str, Any]) -> Iterator[ag.BaseEvent]:
        if facts != self._facts:
            self._facts = facts
            yield _set("/facts", facts)


def turn_of(message: ag.Message) -> str:
    """The id of a reply's turn, which is the prefix of the reply's id."""
    return message.id.partition(":")[0]


def interrupt(approval: Approval) -> ag.Interrupt:
    answer = {"approved": {"type": "boolean"}, "editedArgs": approval.parameters, "reason": {"type": "string"}}
    return ag.Interrupt(
        id=approval.id,
        reason="tool_call",
        message=approval.explanation,
        tool_call_id=approval.id,
        response_schema={"type": "object", "properties": answer, "required": ["approved"]},
        expires_at=approval.expires_at.isoformat(),
    )


def waiting_for_staff(approval: Approval) -> ag.CustomEvent:
    value = {"approval_id": approval.id, "expires_at": approval.expires_at.isoformat()}
    return ag.CustomEvent(name="errandry.approval.waiting", value=value)


def _saved(draft: Draft | events.DraftCompleted | None) -> dict[str, Any] | None:
    return draft.model_dump(include={"version", "title", "text", "data", "sources"}) if draft else None


def _set(path: str, value: Any) -> ag.StateDeltaEvent:
    return ag.StateDeltaEvent.model_validate({"delta": [{"op": "add", "path": path, "value": value}]})
