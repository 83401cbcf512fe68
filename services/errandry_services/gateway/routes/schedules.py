"""Schedules: messages that are sent later, once or repeatedly."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Response
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from errandry import resources
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.cron import checked_cron, next_time
from errandry.formats.jsontext import Json
from errandry.formats.zones import checked_zone
from errandry.store import addressing, schedules
from errandry.tasks.actions import resolve_action
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import (
    Body,
    Id,
    Identifier,
    Metadata,
    NewConversation,
    NewMessage,
    Paged,
    UserProfile,
)
from errandry_services.gateway.callers import Backend, Caller
from errandry_services.gateway.operations.conversations import conversation_row, current_task
from errandry_services.gateway.operations.messages import check_length
from errandry_services.gateway.routing import answer

MAX_INPUT_BYTES = 100_000

router = routing.router("schedules")


def _with_offset(text: Any) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        if time.tzinfo:
            return time.astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("is not a time. Write it as 2030-05-17T09:00:00+02:00.") from None
    raise ValueError("has no offset from UTC. End it with one, such as +02:00 or Z.")


class NewSchedule(Body):
    conversation_id: Id | None = Field(None, description="The conversation that gets the message. Or give `task`.")
    task: Identifier | None = Field(None, description="Each firing opens a conversation on this task.")
    user: UserProfile | None = Field(None, description="With `task`: that of each conversation.")
    inputs: dict[str, Any] | None = Field(None, description="With `task`: those of each conversation.")
    metadata: Metadata | None = Field(None, description="With `task`: that of each conversation.")
    message: NewMessage
    at: Annotated[datetime, BeforeValidator(_with_offset)] | None = Field(
        None, description="Fires once, at this time, which has an offset. Or give `cron`."
    )
    cron: Annotated[str, Field(max_length=255), AfterValidator(checked_cron)] | None = Field(
        None, description="Five fields, such as `0 9 * * MON-FRI`."
    )
    timezone: Annotated[str, Field(max_length=64), AfterValidator(checked_zone)] | None = Field(
        None, description="The clock that `cron` is read on, such as `Europe/Paris`."
    )
    cancel_on_reply: StrictBool = Field(False, description="Ends the schedule when the user writes.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if (self.conversation_id is None) == (self.task is None):
            raise ValueError("needs either `conversation_id` or `task`, and not both.")
        if (self.at is None) == (self.cron is None):
            raise ValueError("needs either `at` or `cron`, and not both.")
        if self.cron and not self.timezone:
            raise ValueError("needs a `timezone` for its `cron`, such as Europe/Paris or UTC.")
        if self.at and self.timezone:
            raise ValueError("has a `timezone`, which goes with `cron`. Leave it out: `at` has its own offset.")
        if self.task and self.cancel_on_reply:
            raise ValueError("has `cancel_on_reply`, which needs a `conversation_id` to reply in.")
        if self.conversation_id and (self.user, self.inputs, self.metadata) != (None, None, None):
            raise ValueError("has `user`, `inputs` or `metadata`, which go only with `task`. Leave that out.")
        if self.message.attachments:
            raise ValueError("has `attachments`, which cannot be scheduled. Send them now, with `reply` set to false.")
        if self.message.action and self.message.action.draft_version:
            raise ValueError("has a `draft_version`, but a scheduled action works on the latest draft. Leave it out.")
        if len(jsontext.dumps(self.inputs)) > MAX_INPUT_BYTES:
            raise ValueError(f"has more than {MAX_INPUT_BYTES:,} bytes of `inputs`. Give images by their URLs.")
        return self


@router.post("/schedules", status_code=201, response_model=resources.Schedule)
async def create_schedule(caller: Backend, body: NewSchedule) -> Response:
    """Sends `message` once for each time that comes. After an outage, a repeating schedule fires once."""
    db, next_at = caller.gateway.db, body.at
    check_length(caller, body.message.text)
    new = body.model_dump(include={"conversation_id", "task", "cron", "timezone", "cancel_on_reply"})
    new["message"] = body.message.model_dump(exclude={"attachments": True, "action": {"draft_version"}})
    if body.task:
        new["opening"] = await _opening(caller, body)
    elif body.conversation_id and (body.message.action or body.message.use_task):
        await _check_message(caller, body.conversation_id, body.message)
    if body.cron and body.timezone:
        next_at = next_time(body.cron, body.timezone, await schedules.now(db))
    most = caller.gateway.settings.limits.schedules
    schedule_id = await schedules.create(db, caller.tenant, new | {"next_at": next_at}, most, caller.idempotency)
    return answer(await schedules.read(db, caller.tenant, schedule_id), 201)


@router.get("/schedules", response_model=resources.Page[resources.Schedule])
async def list_schedules(
    caller: Backend,
    paging: Paged,
    conversation_id: Id | None = None,
    task: str | None = None,
    user_id: str | None = None,
    status: Literal["waiting", "fired", "cancelled", "failed"] | None = None,
    has_error: bool | None = None,
) -> Response:
    """Newest first. Those that have ended are kept for 30 days."""
    filters = {
        "conversation_id": conversation_id,
        "task": task,
        "user_id": user_id,
        "status": status,
        "has_error": has_error,
    }
    return answer(await schedules.find(caller.gateway.db, caller.tenant, filters, paging))


@router.get("/schedules/{schedule_id}", response_model=resources.Schedule)
async def get_schedule(caller: Backend, schedule_id: str) -> Response:
    """Its `error` says why its last firing was put off, or failed."""
    return answer(await schedules.read(caller.gateway.db, caller.tenant, schedule_id))


@router.delete("/schedules/{schedule_id}", status_code=204)
async def delete_schedule(caller: Backend, schedule_id: str) -> Response:
    """Once this answers, it fires no more. What it has sent stays."""
    await schedules.delete(caller.gateway.db, caller.tenant, schedule_id)
    return Response(status_code=204)


async def _opening(caller: Caller, body: NewSchedule) -> Json:
    """Refuses now what each firing would refuse."""
    described = NewConversation(**body.model_dump(include={"task", "user", "inputs", "metadata"}))
    served = await current_task(caller, described.task)
    task = await addressing.at_start(caller.gateway.db, caller.tenant, served.task, body.message.use_task)
    if action := body.message.action:
        resolve_action(task, action.name, action.arguments, None)
    row = conversation_row(served, described)
    return {name: row[name] for name in ("user", "inputs", "metadata")}


async def _check_message(caller: Caller, conversation_id: str, message: NewMessage) -> None:
    addressed = await addressing.in_conversation(caller.gateway.db, caller.tenant, conversation_id, message.use_task)
    try:
        if message.action:
            resolve_action(addressed.task, message.action.name, message.action.arguments, None)
    except ErrandryError as error:
        if error.code != "draft_required":  # There may be a draft by then.
            raise
