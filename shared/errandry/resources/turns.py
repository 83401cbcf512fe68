"""Turns, with their drafts and attempts."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from errandry.resources.approvals import Approval
from errandry.resources.base import Failure, Resource, Source, known

Author = Annotated[str, known("assistant", "user")]
Outcome = Annotated[str, known("approval", "draft", "question", "message")]


class Draft(Resource):
    version: int
    task: str | None = None
    title: str | None
    text: str
    data: dict[str, Any] | None = Field(
        None, description="Meets the task's `output_schema`. Null without one, and on a version that a person edited."
    )
    author: Author
    sources: list[Source]
    created_at: datetime


class Usage(Resource):
    input_tokens: int
    output_tokens: int
    cached_input_tokens: int = Field(0, description="Those of `input_tokens` that the provider read from its cache.")
    cache_write_input_tokens: int = Field(0, description="Those of `input_tokens` that it wrote to its cache.")
    cost: Decimal | None = Field(None, description="An exact decimal in a string. Null if the model had no prices.")
    currency: str | None = None


class Partial(Resource):
    message: str | None
    title: str | None
    text: str | None


class Feedback(Resource):
    rating: Annotated[str, known("up", "down")]
    comment: str | None
    created_at: datetime


class Turn(Resource):
    id: str
    conversation_id: str
    status: Annotated[str, known("queued", "running", "completed", "failed", "cancelled")]
    outcome: Outcome | None = Field(description="Set once completed.")
    message: str | None
    sources: list[Source] = Field([], description="The documents that `message` was written from.")
    facts: dict[str, Any] = Field({}, description="The conversation's facts after this turn. Empty unless completed.")
    draft: Draft | None
    approval: Approval | None
    partial: Partial | None
    usage: Usage | None
    error: Failure | None
    attempt: int
    task: str | None = Field(None, description="Null until an assistant has chosen, and if no task fits.")
    task_version: str | None = None
    model: str | None
    reported_model: str | None = Field(None, description="The provider's own name for the model that answered.")
    retry_of: str | None
    retried_by: str | None
    can_retry: bool = Field(False, description="It has failed, has no retry yet, and no later turn has started.")
    feedback: Feedback | None = None
    message_metadata: dict[str, Any] | None = Field(None, description="That of the message which caused the turn.")
    created_at: datetime
    started_at: datetime | None
    first_token_at: datetime | None
    ended_at: datetime | None


class Attempt(Resource):
    number: int
    model: str
    calls: list[dict[str, Any]] = Field(description="Each model call: the exact prompt, the reply and its seconds.")
    reply: str = Field(description="The raw, tagged reply.")
    error: Failure | None
    ended_at: datetime


class Accepted(Resource):
    conversation_id: str
    turn_id: str | None = Field(description="Null if the message starts no turn.")
    cursor: str = Field(description="Read events after this cursor to see the whole turn.")
