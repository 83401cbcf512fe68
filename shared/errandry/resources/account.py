"""A tenant's key, usage and erasures, and the deployment's status."""

from datetime import date, datetime
from typing import Annotated, Any

from pydantic import Field

from errandry.resources.base import Resource, known
from errandry.resources.turns import Usage


class Key(Resource):
    tenant: str
    name: str
    scopes: list[Annotated[str, known("use", "tasks", "admin")]]
    is_operator: bool = Field(False, description="Whether it is `ERRANDRY_API_KEY`, which sees every tenant's usage.")


class Deleted(Resource):
    deleted: int = Field(description="How many conversations were deleted.")
    erasure_id: str | None = Field(None, description="The id of the record. Null if there was nothing to delete.")


class Erasure(Resource):
    id: str
    cause: Annotated[str, known("user", "conversation", "retention")] = Field(
        description="What a key asked to delete, or else `retention`."
    )
    key_id: str | None
    key_name: str | None
    conversations: int = Field(description="How many were deleted.")
    approvals: int = Field(description="How many they had.")
    created_at: datetime


class ExportLine(Resource):
    type: str = Field(
        description="`conversation`, `remembered_consent`, `other_task`, `message`, `file`, `file_chunk`, `draft`, "
        "`turn`, `attempt`, `approval`, `summary`, `schedule`, `chat_request`, `case`, `case_result`, `event`, "
        "`delivery`, `token` or `end`."
    )
    conversation_id: str | None
    data: dict[str, Any]


class DailyUsage(Usage):
    day: date
    tenant: str | None = None
    task: str
    model: str
    calls: int


class StatusFault(Resource):
    code: str = Field(description="Such as `postgres_disk_full`, `redis_differs` or `no_worker`.")
    detail: str


class Status(Resource):
    ready: bool
    faults: list[StatusFault] = Field([], description="Why it is not ready.")
    stores: dict[str, bool]
    workers: dict[str, int] = Field(description="How many workers of each role are alive.")
    backlog: int = Field(description="This tenant's queued turns.")
    flower_url: str | None = Field(description="Shown to admins.")
    transcribes: bool = Field(False, description="Whether `[transcription]` is set, which voice notes need.")
