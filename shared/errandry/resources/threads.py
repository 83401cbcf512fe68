"""Conversations as a team's inbox lists them."""

from typing import Annotated

from pydantic import Field

from errandry.resources.base import Resource, known
from errandry.resources.conversations import ConversationSummary


class Thread(ConversationSummary):
    """A conversation, with what a list shows of it."""

    task_title: str
    last_text: str | None = Field(description="The beginning of its last message.")
    draft_title: str | None
    reasons: list[Annotated[str, known("consent", "unknown_outcome", "failed", "rated_down", "paused")]]


class ThreadCounts(Resource):
    attention: int
