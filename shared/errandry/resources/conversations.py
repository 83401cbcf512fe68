"""Conversations, with their messages and schedules."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from errandry.resources.approvals import NOT_RUN, RESULTS, Approval, Approver
from errandry.resources.base import Failure, Resource, Source, known
from errandry.resources.files import File
from errandry.resources.turns import Draft

StepStatus = Annotated[str, known("failed", "unknown", *NOT_RUN, "rejected", "done")]
SenderRole = Annotated[str, known("user", "event", "agent")]


class Step(Resource):
    node: str
    answer: str | None = None
    status: StepStatus | None = Field(
        None, description="Set where a tool did not succeed, a review was rejected, or a list ended."
    )


class ConversationSummary(Resource):
    id: str
    task: str
    task_version: str
    current_task: str | None = Field(None, description="The assistant's task served last. `draft` and `facts` are its.")
    external_id: str | None
    user: dict[str, Any]
    language: str | None
    metadata: dict[str, Any]
    paused: bool = Field(False, description="While it is, messages are stored and start no turn.")
    trial: bool = Field(False, description="It runs a task's text that was sent to POST /v1/trials.")
    wanted_version: str | None = Field(
        None, description="`latest`, or a version that it will change to after its walk."
    )
    created_at: datetime
    updated_at: datetime


class Conversation(ConversationSummary):
    inputs: dict[str, Any]
    greeting: str | None
    facts: dict[str, Any] = Field({}, description="The checked values of the task's facts. Dates and times are ISO.")
    draft: Draft | None
    pending_approval: Approval | None = Field(description="The foreground one, or else the oldest in the background.")
    active_turn_id: str | None = Field(description="The turn that is running, or next to run.")
    path: list[Step] = Field(description="The nodes that a tree task has passed.")
    cursor: str


class Message(Resource):
    role: Annotated[str, known("user", "event", "agent", "assistant", "tool")]
    text: str
    task: str | None = Field(None, description="The assistant's task that it belongs to, if any.")
    turn_id: str | None = Field(description="Null in imported history, and if the message started no turn.")
    action: str | None
    transcribed: bool
    attachments: list[File] = Field([])
    sources: list[Source] = Field([], description="The documents that an assistant's message was written from.")
    approval_id: str | None
    tool: str | None
    arguments: dict[str, Any] | None
    proposed_arguments: dict[str, Any] | None = Field(None, description="Set if the approver edited `arguments`.")
    approver: Approver | None = None
    status: Annotated[str, known(*RESULTS, *NOT_RUN, "waiting")] | None = Field(
        description="On a `tool` message, the status of the call."
    )
    metadata: dict[str, Any] | None = None
    draft_version: int | None
    created_at: datetime


class Schedule(Resource):
    id: str
    status: Annotated[str, known("waiting", "fired", "cancelled", "failed")]
    next_at: datetime | None = Field(description="In the past while a firing is put off. Null once it has ended.")
    last_at: datetime | None = Field(description="The time that it last fired or failed for.")
    error: Failure | None = Field(description="Why a firing is put off, or why the last one failed.")
    conversation_id: str | None
    task: str | None = Field(description="Set if each firing opens a conversation, with the next three fields.")
    user: dict[str, Any] | None
    inputs: dict[str, Any] | None
    metadata: dict[str, Any] | None
    message: dict[str, Any]
    cron: str | None
    timezone: str | None
    cancel_on_reply: bool
    approval_id: str | None = Field(description="The call of `remind` that made it. Null if your backend did.")
    created_at: datetime


class Token(Resource):
    token: str
    expires_at: datetime
