"""Turns: read or wait for one, cancel it, run it again, rate it, or make it an eval case."""

import time
from typing import Annotated, Any, Literal

import orjson
from fastapi import Depends, Query, Request, Response

from errandry import resources
from errandry.conversation.cursors import Cursor
from errandry.events import TERMINAL_TYPES
from errandry.formats.jsontext import Json
from errandry.store import turns
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Id, NewFeedback, Paged
from errandry_services.gateway.callers import Access, Backend, Caller, Participant, Reader
from errandry_services.gateway.operations.cases import case_of
from errandry_services.gateway.operations.conversations import with_cursor
from errandry_services.gateway.operations.messages import text_so_far
from errandry_services.gateway.operations.trials import check_scope_unless_trial
from errandry_services.gateway.routing import answer

LONGEST_WAIT_S = 900

_POLL_S = 2

Inspector = Annotated[Caller, Depends(Access(keys=("admin", "tasks")))]

router = routing.router("turns")


@router.get("/turns", response_model=resources.Page[resources.Turn])
async def list_turns(
    caller: Backend,
    paging: Paged,
    status: Literal["queued", "running", "completed", "failed", "cancelled"] | None = None,
    conversation_id: Id | None = None,
    rating: Literal["up", "down"] | None = None,
) -> Response:
    """Newest first."""
    filters = {"status": status, "conversation_id": conversation_id, "rating": rating}
    return answer(await turns.find(caller.gateway.db, caller.tenant, filters, paging))


@router.get("/turns/{turn_id}", response_model=resources.Turn)
async def get_turn(
    caller: Reader,
    request: Request,
    turn_id: str,
    wait: Annotated[float, Query(ge=0, description=f"Seconds to wait for its end, {LONGEST_WAIT_S} at most.")] = 0,
) -> Response:
    """With `wait`, it answers once the turn has ended or the time is up."""
    turn = await _read(caller, turn_id)
    if wait and not turn["ended_at"]:
        turn = await _ended(caller, request, turn, time.monotonic() + min(wait, LONGEST_WAIT_S))
    return answer(turn)


@router.post("/turns/{turn_id}/cancel", response_model=resources.Turn)
async def cancel_turn(caller: Participant, turn_id: str) -> Response:
    """Closes the model call, and keeps the text so far as `partial`. A turn that has ended stays as it is."""
    so_far = await text_so_far(caller, (await _read(caller, turn_id))["conversation_id"])
    return answer(await turns.cancel(caller.gateway.db, caller.tenant, turn_id, so_far, caller.idempotency))


@router.post("/turns/{turn_id}/retry", status_code=202, response_model=resources.Accepted)
async def retry_turn(caller: Participant, turn_id: str) -> Response:
    """Runs a failed turn again, as a new turn. No tool is run again."""
    await _read(caller, turn_id)
    backlog = caller.gateway.settings.limits.queued_turns
    return answer(
        with_cursor(await turns.retry(caller.gateway.db, caller.tenant, turn_id, backlog, caller.idempotency)), 202
    )


@router.post("/turns/{turn_id}/feedback", response_model=resources.Turn)
async def rate_turn(caller: Participant, turn_id: str, body: NewFeedback) -> Response:
    """Keeps a rating on the turn, in place of any earlier one."""
    await _read(caller, turn_id)
    db = caller.gateway.db
    return answer(await turns.rate(db, caller.tenant, turn_id, body.rating, body.comment, caller.idempotency))


@router.get("/turns/{turn_id}/case", response_model=dict[str, Any])
async def get_turn_case(caller: Backend, turn_id: str) -> Response:
    """The turn as a case for `errandry eval`. Its `expect` says what happened, for you to correct."""
    return answer(await case_of(caller, turn_id))


@router.get("/turns/{turn_id}/attempts", response_model=resources.Page[resources.Attempt])
async def list_attempts(caller: Inspector, turn_id: str, paging: Paged) -> Response:
    """The exact prompts and raw replies. An attempt that was cancelled, or whose worker died, leaves none.

    The scope `tasks` is enough only for the turn of a trial.
    """
    await _read(caller, turn_id)
    await check_scope_unless_trial(caller, turn_id, "admin")
    return answer(await turns.attempts(caller.gateway.db, turn_id, paging))


async def _read(caller: Caller, turn_id: str) -> Json:
    turn = await turns.read(caller.gateway.db, caller.tenant, turn_id)
    caller.check_conversation(turn["conversation_id"], "turn_not_found")
    return turn


async def _ended(caller: Caller, request: Request, turn: Json, deadline: float) -> Json:
    """Reads the turn again when some turn of its conversation ends, and now and then in case that was missed."""
    past_all_events = Cursor(turn["conversation_id"], sequence=2**31)
    with caller.gateway.watches.watch(caller.principal, past_all_events) as watch:
        poll_at = time.monotonic() + _POLL_S
        while not turn["ended_at"] and not watch.closed and (now := time.monotonic()) < deadline:
            await watch.inbox.wait(min(poll_at, deadline) - now)
            if time.monotonic() >= poll_at and await request.is_disconnected():
                break
            ended = any(orjson.loads(message)["type"] in TERMINAL_TYPES for message in watch.inbox.take())
            if ended or watch.inbox.stale or time.monotonic() >= min(poll_at, deadline):
                watch.inbox.stale, poll_at = False, time.monotonic() + _POLL_S
                turn = await _read(caller, turn["id"])
    return turn
