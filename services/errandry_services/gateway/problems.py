"""Every refusal, as an RFC 9457 problem document with a stable code."""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import listing, validation_diagnostics
from errandry.formats.text import storable
from errandry.store import Refused

MEDIA_TYPE = "application/problem+json"

PROBLEMS: dict[str, tuple[int, str]] = {
    "malformed_json": (400, "The body is not JSON."),
    "bad_cursor": (400, "The cursor belongs to another list or conversation."),
    "unauthorized": (401, "Send a valid key, or a token that has not expired, as `Authorization: Bearer KEY`."),
    "forbidden": (403, "This key or token lacks the scope for this route, or may not make this decision or edit."),
    "draft_locked": (403, "This draft's wording is fixed by its task. Only a key may edit it."),
    "conversation_not_found": (404, "No conversation has this id. It may have been deleted."),
    "turn_not_found": (404, "No turn has this id. Use the `turn_id` that a message was answered with."),
    "approval_not_found": (404, "No approval has this id. Use the one in `approval.requested`."),
    "task_not_found": (404, "No task has this name. GET /v1/tasks lists them."),
    "model_not_found": (404, "No task has the name that `model` gives. GET /v1/models lists them."),
    "schedule_not_found": (404, "No schedule has this id. One that has ended is kept for 30 days."),
    "webhook_not_found": (404, "No webhook has this id. GET /v1/webhooks lists them."),
    "delivery_not_found": (404, "This webhook has no delivery with this id. Deliveries are kept for seven days."),
    "file_not_found": (404, "No file has this id. One that no message has is deleted after a day. Upload it again."),
    "collection_not_found": (404, "No collection has this name. GET /v1/knowledge lists them."),
    "document_not_found": (404, "This collection has no document of this name."),
    "draft_not_found": (404, "The task has no draft of this version in this conversation. GET its drafts to see them."),
    "case_not_found": (404, "No case has this id. One that quotes a conversation is deleted with it."),
    "case_run_not_found": (404, "No run of cases has this id. A task's last 10 are kept, for 30 days."),
    "not_found": (404, "No route has this path. /docs lists them."),
    "method_not_allowed": (405, "This path takes another method. /docs lists them."),
    "too_many_webhooks": (409, "A tenant has 20 webhooks at most. Delete one."),
    "too_many_schedules": (409, "A conversation has 25 waiting schedules at most. Delete one."),
    "schedules_full": (409, "This tenant has all the waiting schedules that it may (`limits.schedules`). Delete some."),
    "conversation_busy": (409, "A turn or a tool is under way. Wait for it to end, or cancel it."),
    "conversation_moved_on": (409, "A later message has been answered since this turn failed. Send a new message."),
    "call_under_way": (409, "An earlier call has no outcome yet, so the chat cannot branch. Send a new message."),
    "turn_cancelled": (409, "The turn was cancelled before its reply ended. Send the message again."),
    "turn_not_failed": (409, "Only a failed turn can be retried."),
    "turn_not_run": (409, "Only a turn that has started and ended makes a case. Wait for its end, or choose another."),
    "external_id_taken": (409, "A conversation already has this external_id. POST /v1/messages reaches it."),
    "task_mismatch": (409, "The conversation with this external_id runs another task. Use another external_id."),
    "conversation_mismatch": (409, "The conversation with this external_id has another user, inputs or metadata."),
    "stale_draft": (409, "The draft has changed since `base_version`. Read it again, and edit the latest version."),
    "stale_task": (409, "The task has changed since `base_revision`. Read it again, and merge your changes."),
    "stale_case": (409, "The case has changed since `base_revision`. Read it again, and merge your changes."),
    "case_exists": (409, "This task has a case of this name. Give another name, or change that case."),
    "too_many_cases": (409, "A task has 200 saved cases and 2 MB of them at most, and a tenant 2,000. Delete some."),
    "cases_running": (409, "This task's cases are being run. Wait for that run's end, or cancel it."),
    "too_many_case_runs": (409, "A tenant has 10 runs of cases under way at most. Wait for one's end, or cancel it."),
    "trial_version_fixed": (409, "A trial stays on the text that it began with. Start another with POST /v1/trials."),
    "draft_required": (409, "This action works on a draft. Wait until there is one."),
    "already_decided": (409, "Another decision came first. See `approval` for the one that counts."),
    "too_many_decisions": (409, "This decision stands, but its 20 repeats are used up, so yours was not recorded."),
    "approval_expired": (409, "The approval has expired. Send a message to have the call proposed again."),
    "approval_superseded": (409, "A later message superseded this approval, so its call will not run."),
    "result_not_expected": (409, "Only an approved call that the caller runs, or an `unknown` one, takes a result."),
    "task_exists": (409, "A task has this name. Replace it with PUT /v1/tasks/{name}."),
    "task_in_folder": (409, "This task comes from the operator's tasks folder. Remove its file there."),
    "document_in_folder": (409, "This document comes from the operator's tasks folder. Change its file there."),
    "file_attached": (409, "A message has this file, so a token cannot delete it. Use a key."),
    "too_many_files": (
        409,
        "A conversation has 2,000 files at most, and `limits.conversation_file_bytes`. Delete some.",
    ),
    "storage_full": (409, "This tenant's files take all the room that they may (`limits.tenant_file_bytes`)."),
    "file_too_large": (413, "The file is larger than `limits.file_bytes`."),
    "body_too_large": (413, "The body is larger than `limits.body_bytes`, or holds too many values."),
    "invalid_request": (422, "A field or a parameter is not valid."),
    "no_new_message": (422, "The history is not one that was answered here. End it with a message of the user's."),
    "unsupported_parameter": (422, "A task cannot honour this parameter of OpenAI's protocol. Leave it out."),
    "unknown_version": (422, "The conversation's task has no such version. GET /v1/tasks/{name}/versions lists them."),
    "metadata_too_large": (422, "The metadata would pass 32 KiB. Set some keys to null to remove them."),
    "time_in_past": (422, "`at` has passed, by the database's clock. Give a later time, or send the message now."),
    "time_too_far": (422, "The schedule's first time is more than five years away. Give an earlier one."),
    "invalid_task": (422, "The task has errors."),
    "invalid_case": (422, "The case has errors."),
    "no_such_cases": (422, "The task has no cases, or lacks one of `cases`. GET /v1/tasks/{name}/cases lists them."),
    "too_costly": (422, "The request takes more CPU time or memory than one may. Make it smaller or simpler."),
    "invalid_inputs": (422, "The inputs do not fit the task's form."),
    "invalid_action": (422, "The action's arguments are not valid."),
    "unknown_task": (422, "`use_task` names no task of this conversation's assistant."),
    "unknown_action": (422, "The task has no such action."),
    "invalid_arguments": (422, "The edited arguments do not fit the tool's parameters."),
    "invalid_transcript": (422, "The file is not a conversation that can be imported."),
    "private_address": (422, "The URL's address is not public. The operator can allow it in `webhook_networks`."),
    "message_too_long": (422, "The text is longer than `limits.message_chars`."),
    "idempotency_key_reused": (422, "This Idempotency-Key came with another body before. Use a new key."),
    "backlog_full": (429, "Too many of this tenant's turns are queued. Nothing was stored; send it again later."),
    "too_many_messages": (429, "A token may leave 50 messages unanswered. Nothing was stored; wait for a reply."),
    "rate_limited": (429, "This tenant has sent its messages for the minute. Nothing was stored; send it again later."),
    "token_budget_spent": (429, "This tenant has used its tokens for today (UTC). Nothing was stored."),
    "no_tokens_for_cases": (429, "The rest of this tenant's tokens for today (UTC) is kept for turns. Run them later."),
    "internal_error": (500, "The gateway met an unexpected error. Its log has the details."),
    "database_unavailable": (503, "Postgres does not answer. Send the request again, with the same Idempotency-Key."),
    "stream_closed": (503, "The gateway stopped following the reply before its end. Send the request again."),
    "redis_unavailable": (503, "Only from `/readyz`: no turn can run until the fault that it names is mended."),
    "too_many_streams": (503, "This gateway has all the open streams that it may (`limits.open_streams`). Try again."),
}
"""Each code's HTTP status and default detail."""


class BrokenReply(ErrandryError):
    """A request waited for a turn, and got no whole reply. Its code may be that of the failed turn."""


@dataclass(frozen=True, slots=True)
class Refusal:
    status: int
    code: str
    detail: str
    headers: dict[str, str] = field(default_factory=dict)
    parameter: str | None = None
    """The field of the body that is at fault."""


def refusal_of(error: Exception) -> Refusal:
    code, detail, parameter = "internal_error", None, getattr(error, "parameter", None)
    if isinstance(error, Refused):
        code = error.code
    elif isinstance(error, ErrandryError):
        # Where Postgres is, and why it is down, is for the operator.
        code, detail = error.code, None if error.code == "database_unavailable" else error.detail
    status, usual = (502, "") if isinstance(error, BrokenReply) else PROBLEMS.get(code, (422, ""))
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(getattr(error, "retry_after", None) or 1)
    return Refusal(status, code, storable(detail or usual), headers, parameter)


def problem(refusal: Refusal, **members: Any) -> Response:
    status = refusal.status
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": refusal.code}
    return Response(jsontext.dumps({**body, "detail": refusal.detail, **members}), status, refusal.headers, MEDIA_TYPE)


def add_problem_handlers(app: FastAPI) -> None:
    """A route of another protocol sets `scope["refuse"]` to what it answers in place of a problem document."""

    def refuse(request: Request, refusal: Refusal) -> Response:
        response: Response = request.scope.get("refuse", problem)(refusal)
        return response

    @app.exception_handler(Refused)
    @app.exception_handler(ErrandryError)
    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> Response:
        return refuse(request, refusal_of(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        given = {"body": error.body, "query": dict(request.query_params)}
        detail = listing(validation_diagnostics(error, given))  # type: ignore[arg-type]
        parameter = next((str(name) for name in error.errors()[0]["loc"][1:2]), None)
        return refuse(request, Refusal(422, "invalid_request", storable(detail), parameter=parameter))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        detail = f"{error.detail}. /docs lists the routes."
        return refuse(request, Refusal(error.status_code, code, detail, dict(error.headers or {})))
