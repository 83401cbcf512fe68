"""Consent: the only way for a tool to run."""

from typing import Literal

from fastapi import Response

from errandry import resources
from errandry.store import Refused, approvals
from errandry.tools import Outcome
from errandry.tools.results import cleaned
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import CallResult, Dated, Decision, Id, Paged
from errandry_services.gateway.callers import Backend, Participant, Reader
from errandry_services.gateway.operations.approvals import decide, read_approval
from errandry_services.gateway.problems import PROBLEMS, problem, refusal_of
from errandry_services.gateway.routing import answer

ApprovalStatus = Literal[
    "pending", "approved", "running", "succeeded", "failed", "unknown", "denied", "expired", "superseded"
]

router = routing.router("approvals")


@router.get("/approvals", response_model=resources.Page[resources.Approval])
async def list_approvals(
    caller: Backend,
    paging: Paged,
    days: Dated,
    status: ApprovalStatus | None = None,
    conversation_id: Id | None = None,
    tool: str | None = None,
    decided_by: str | None = None,
    key_id: Id | None = None,
) -> Response:
    """Newest first. `decided_by` and `key_id` are those of the decision that counted.

    `status=pending` leaves out the calls of trials, unless you give a `conversation_id`.
    """
    filters = {
        "status": status,
        "conversation_id": conversation_id,
        "tool": tool,
        "decided_by": decided_by,
        "key_id": key_id,
    }
    return answer(await approvals.find(caller.gateway.db, caller.tenant, filters, paging, days))


@router.get("/approvals/{approval_id}", response_model=resources.Approval)
async def get_approval(caller: Reader, approval_id: str) -> Response:
    """One proposed call, with its decision and its result."""
    return answer(await read_approval(caller, approval_id))


@router.post("/approvals/{approval_id}/decision", response_model=resources.Approval)
async def decide_approval(caller: Participant, approval_id: str, body: Decision) -> Response:
    """The first decision counts. One that agrees gets 200, and joins `repeats`; any other 409, with `approval`."""
    try:
        return answer(await decide(caller, approval_id, body))
    except Refused as refused:
        if PROBLEMS[refused.code][0] != 409:
            raise
        approval = caller.sees(resources.Approval, await read_approval(caller, approval_id))
        return problem(refusal_of(refused), approval=approval)


@router.post("/approvals/{approval_id}/result", response_model=resources.Approval)
async def post_result(caller: Backend, approval_id: str, body: CallResult) -> Response:
    """The result of a call that your backend ran, or of one whose status is `unknown`."""
    gateway = caller.gateway
    result = cleaned(Outcome(body.status, body.result), (), gateway.settings.tools.max_output_chars).result
    by = caller.principal.credential
    return answer(
        await approvals.post_result(gateway.db, caller.tenant, approval_id, body.status, result, by, caller.idempotency)
    )
