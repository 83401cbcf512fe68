"""A task's saved cases, and their runs."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from errandry.resources.base import Failure, Resource, known


class CaseContent(Resource):
    """A case, as `errandry eval` reads it. It may have other fields."""

    id: str
    messages: list[dict[str, Any]]
    expect: dict[str, Any]


class Case(Resource):
    id: str | None = Field(description="Null for a case from the operator's tasks folder, which cannot be changed.")
    task: str
    name: str = Field(description="The `id` in its content, which is unique within the task.")
    content: CaseContent
    text: str | None = Field(description="The same as YAML, with any comments.")
    revision: int | None = Field(description="Grows with every change. Send it back as `base_revision`.")
    conversation_id: str | None = Field(description="The conversation that it quotes. It is deleted with that.")
    updated_at: datetime | None


class Cases(Resource):
    items: list[Case] = Field(description="Those that were saved, newest first, and then the tasks folder's.")
    folder_error: str | None = Field(description="Why the tasks folder's cases are left out.")


class CaseRun(Resource):
    id: str
    task: str
    task_version: str
    published: bool = Field(description="It runs the task that was in service, and not a `text`.")
    status: Annotated[str, known("running", "completed", "failed", "cancelled")] = Field(
        description="`completed` once every case has a result, whether it passed or not."
    )
    error: Failure | None = Field(description="Why it failed, or why it waits to try a case again.")
    total: int
    passed: int
    failed: int
    created_at: datetime
    ended_at: datetime | None


class CaseCheck(Resource):
    measure: str = Field(description="The field of `expect`, or `text` for `contains` and `excludes`.")
    passed: bool
    expected: str = Field(description="For people to read.")
    got: str


class CaseReply(Resource):
    message: str
    title: str | None
    draft: str | None
    tool: str | None = Field(description="The tool that it proposed. No tool is run.")
    arguments: dict[str, Any] | None


class CaseResult(Resource):
    name: str
    case_id: str | None
    case_revision: int | None = Field(description="The revision of the case that was run.")
    passed: bool | None = Field(description="Null until the case has been run.")
    checks: list[CaseCheck]
    reply: CaseReply | None = Field(description="The last turn's. Each text is cut at 10,000 characters.")
    error: Failure | None = Field(description="Why there is no reply: `invalid_case` if it does not fit the task.")
