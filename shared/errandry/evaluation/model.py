"""A case is a conversation so far, and what the next reply should be."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, AliasChoices, ConfigDict, Field

from errandry.conversation.calls import CallStatus
from errandry.conversation.context import ToolSpec
from errandry.evaluation.expectations import UNSAID, Expectation
from errandry.formats.zones import checked_zone
from errandry.tasks.documents.strictness import ClosedModel
from errandry.tasks.model import Task


class _Part(ClosedModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class CaseMessage(_Part):
    role: Literal["user", "event", "agent", "assistant", "tool"]
    text: str = Field("", validation_alias=AliasChoices("text", "content"))
    task: str | None = Field(UNSAID, validation_alias=AliasChoices("task", "use_task"))
    action: str | None = None
    transcribed: bool = False
    tool: str | None = None
    arguments: dict[str, Any] = Field({})
    status: CallStatus | Literal["waiting"] = "succeeded"
    title: str | None = None
    draft: str | None = None
    reply: bool | None = None
    created_at: datetime | None = None

    @property
    def is_incoming(self) -> bool:
        return self.role in ("user", "event", "agent")

    @property
    def has_turn(self) -> bool:
        return self.role != "agent" if self.reply is None else self.reply


class CaseUser(_Part):
    name: str | None = None
    company_knowledge: str | None = None
    timezone: Annotated[str, AfterValidator(checked_zone)] | None = None
    language: str | None = None


class Case(_Part):
    id: str = Field(min_length=1, max_length=200)
    messages: list[CaseMessage] = Field(min_length=1)
    user: CaseUser = CaseUser()
    inputs: dict[str, Any] = Field({})
    now: datetime | None = None
    summary: str | None = None
    expect: Expectation


class Member(NamedTuple):
    """One of an assistant's tasks."""

    task: Task
    tools: Sequence[ToolSpec]
