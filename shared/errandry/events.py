"""The events of a conversation, as they travel over SSE, Redis pub/sub and webhooks."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from errandry.resources import (
    Approver,
    Author,
    Failure,
    File,
    Outcome,
    Partial,
    RequestStatus,
    ResolvedStatus,
    Resource,
    ResultStatus,
    RunBy,
    SenderRole,
    Source,
    StepStatus,
    Usage,
)


class Event(Resource):
    """Any event. One of a type that this version does not know is parsed as this class."""

    type: str
    conversation_id: str
    turn_id: str | None
    cursor: SkipJsonSchema[str] = Field(default="", exclude=True)
    """The id of the SSE frame, which the client fills in. It is no part of the event's JSON."""


class StoredEvent(Event):
    """An event that is a row in Postgres: all but the deltas."""

    sequence: int = Field(description="Counts the conversation's stored events from 1, without gaps.")
    created_at: datetime
    external_id: str | None = None
    user_id: str | None = None
    task: str | None = Field(None, description="The turn's. With no turn, or before a choice, the conversation's.")
    metadata: dict[str, Any] = Field({}, description="The conversation's, as it was then.")
    message_metadata: dict[str, Any] | None = Field(None, description="That of the message which caused the turn.")
    trial: bool = Field(False, description="Sent only in a trial. Of those, webhooks get only calls for them to run.")


class DeltaEvent(Event):
    text: str
    attempt: int
    stream: int = Field(description="The `sequence` of the event that opened this attempt.")
    index: int = Field(description="Counts the attempt's deltas from 1.")


class MessageAdded(StoredEvent):
    """A message of the role `event` or `agent` is stored, or one of the user's that starts no turn."""

    type: Literal["message.added"]
    role: SenderRole
    text: str
    action: str | None = None
    attachments: list[File] = Field([])


class AttachmentProcessed(StoredEvent):
    """A file is `ready` or has `failed`. `role` is its message's. A voice note's transcript is now in that message."""

    type: Literal["attachment.processed"]
    role: SenderRole
    file: File


class ConversationUpdated(StoredEvent):
    """The conversation's user, language, metadata, version or pause has changed."""

    type: Literal["conversation.updated"]
    user: dict[str, Any]
    language: str | None
    task_version: str
    wanted_version: str | None
    paused: bool


class ScheduleFired(StoredEvent):
    """A schedule has sent its message for the time `at`. `turn_id` is the turn that answers it, if any."""

    type: Literal["schedule.fired"]
    schedule_id: str
    at: datetime
    next_at: datetime | None


class ScheduleFailed(StoredEvent):
    """A schedule could not send its message for the time `at`. A repeating one goes on at `next_at`."""

    type: Literal["schedule.failed"]
    schedule_id: str
    at: datetime
    next_at: datetime | None
    error: Failure


class ScheduleCancelled(StoredEvent):
    """The user has written, which ends a schedule that has `cancel_on_reply`. It was waiting for `at`."""

    type: Literal["schedule.cancelled"]
    schedule_id: str
    at: datetime


class TurnStarted(StoredEvent):
    """A worker has taken the turn."""

    type: Literal["turn.started"]
    attempt: int


class TaskSwitched(StoredEvent):
    """An assistant has given this turn to another task than the turn before. Null stands for none."""

    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["task.switched"]
    from_: str | None = Field(alias="from")
    to: str | None


class TurnReset(StoredEvent):
    """The reply starts again. Drop this turn's deltas so far."""

    type: Literal["turn.reset"]
    attempt: int


class TurnWaiting(StoredEvent):
    """The model is busy or out of reach, or slow tasks fill the tenant's share. The turn goes on at `retry_at`."""

    type: Literal["turn.waiting"]
    reason: str
    detail: str
    retry_at: datetime


class MessageDelta(DeltaEvent):
    """More of the assistant's message, as a preview."""

    type: Literal["message.delta"]


class MessageCompleted(StoredEvent):
    """The assistant's whole message, which replaces its deltas."""

    type: Literal["message.completed"]
    text: str
    sources: list[Source] = Field([])


class DraftDelta(DeltaEvent):
    """More of the draft's title or text, as a preview."""

    type: Literal["draft.delta"]
    field: Literal["title", "text"]


class DraftCompleted(StoredEvent):
    """A new version of the draft. A user's own edit has no `turn_id`, and no `data`."""

    type: Literal["draft.completed"]
    version: int
    title: str | None
    text: str
    data: dict[str, Any] | None = None
    author: Author
    sources: list[Source]


class ApprovalRequested(StoredEvent):
    """A tool call is proposed. The turn completes without waiting. Ask for a decision only if `status` is `pending`."""

    type: Literal["approval.requested"]
    approval_id: str
    tool: str
    arguments: dict[str, Any]
    explanation: str
    approver: Approver = "user"
    editable: list[str] = Field([])
    bound: list[str] = Field([])
    background: bool = False
    status: RequestStatus = Field("pending", description="`pending`, or what `approval.resolved` is about to say.")
    expires_at: datetime
    url: str | None = Field(None, description="The approval's consent link, for keys and webhooks. It is not stored.")


class ApprovalResolved(StoredEvent):
    """The call is no longer pending. `next_turn_id` tells the user of it."""

    type: Literal["approval.resolved"]
    approval_id: str
    status: ResolvedStatus
    next_turn_id: str | None


class ToolStarted(StoredEvent):
    """A call has begun. `turn_id` is the turn that follows it. If `run_by` is `caller`, your backend runs it."""

    type: Literal["tool.started"]
    approval_id: str
    tool: str
    arguments: dict[str, Any]
    run_by: RunBy


class ToolFinished(StoredEvent):
    """A call has ended."""

    type: Literal["tool.finished"]
    approval_id: str
    status: ResultStatus
    result: str
    sources: list[Source]


class ToolSettled(StoredEvent):
    """The result of an `unknown` call has been posted."""

    type: Literal["tool.settled"]
    approval_id: str
    status: ResultStatus
    result: str


class NodeStarted(StoredEvent):
    """A tree has entered a node."""

    type: Literal["node.started"]
    node: str


class NodeCompleted(StoredEvent):
    """A node has its answer. `status` is set if a tool did not succeed, a review was rejected, or a list ended."""

    type: Literal["node.completed"]
    node: str
    answer: str
    status: StepStatus | None = None


class TurnCompleted(StoredEvent):
    """Ends the turn. `facts` are all known so far."""

    type: Literal["turn.completed"]
    outcome: Outcome
    usage: Usage | None
    facts: dict[str, Any] = Field({})


class TurnFailed(StoredEvent):
    """Ends the turn. `partial` is the text so far."""

    type: Literal["turn.failed"]
    error: Failure
    partial: Partial | None


class TurnCancelled(StoredEvent):
    """Ends the turn. `partial` is the text so far."""

    type: Literal["turn.cancelled"]
    partial: Partial | None


EVENT_TYPES: dict[str, type[Event]] = {
    get_args(kind.model_fields["type"].annotation)[0]: kind
    for kind in (*StoredEvent.__subclasses__(), *DeltaEvent.__subclasses__())
}
OPENING_TYPES = frozenset({"turn.started", "turn.reset"})
TERMINAL_TYPES = frozenset({"turn.completed", "turn.failed", "turn.cancelled"})


def parse_event(data: Mapping[str, Any]) -> Event:
    return EVENT_TYPES.get(data["type"], Event).model_validate(data)
