"""Conversations as a team's inbox lists them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from errandry.resources.approvals import Approver
from errandry.resources.base import Failure, Resource, known
from errandry.resources.conversations import ConversationSummary


class ThreadCall(Resource):
    approval_id: str
    tool: str
    approver: Approver
    created_at: datetime


class ThreadFailure(Resource):
    turn_id: str
    error: Failure
    can_retry: bool = Field(description="False while a later message is being answered.")
    created_at: datetime


class ThreadComplaint(Resource):
    turn_id: str
    comment: str | None = Field(description="Its first 200 characters.")
    created_at: datetime


class Thread(ConversationSummary):
    """A conversation, with what a list shows of it."""

    task_title: str = Field(description="As the task is called now. Once it is deleted, its name in words.")
    last_text: str | None = Field(description="The first 200 characters of its last message that has text.")
    last_role: Annotated[str, known("user", "event", "agent", "assistant")] | None
    draft_title: str | None = Field(description="Its first 200 characters.")
    reasons: list[Annotated[str, known("consent", "unknown_outcome", "failed", "rated_down", "paused")]] = Field(
        description="Why it needs attention. Each of the next four fields is null unless its reason is here."
    )
    consent: ThreadCall | None = Field(description="The oldest call that waits for a decision.")
    unknown_outcome: ThreadCall | None = Field(description="The oldest call that may or may not have happened.")
    failed: ThreadFailure | None = Field(
        description="The last turn that failed, until a retry, a later reply or a colleague's message."
    )
    rated_down: ThreadComplaint | None = Field(description="The last rating down.")


class ThreadCounts(Resource):
    """How many threads each state has. Counting stops at `limit`."""

    attention: int
    consent: int
    unknown_outcome: int
    failed: int
    rated_down: int
    paused: int
    all: int
    limit: int
