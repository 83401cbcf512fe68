"""Consent: the only way for a tool to run."""

from typing import Literal

from fastapi import Response

from errandry import resources
from errandry.effects import Json
from errandry.errors import ErrandryError
from errandry.schemas import argument_fault
from errandry.store import Refused, approvals
from errandry.tools import Outcome
from errandry.tools.results import cleaned
from errandry_services.gateway import intake
from errandry_services.gateway.bodies import CallResult, Decision, Id, Paged
from errandry_services.gateway.callers import Backend, Caller, Participant, Reader
from errandry_services.gateway.intake import answer
from errandry_services.gateway.problems import PROBLEMS, problem

Status = Literal["pending", "approved", "running", "succeeded", "failed", "unknown", "denied", "expired", "superseded"]

router = intake.router("approvals")


@router.get("/approvals", response_model=resources.Page[resources.Approval])
async def list_approvals(
    caller: Backend, paging: Paged, status: Status | None = None, conversation_id: Id | None = None
) -> Response:
    """Newest first."""
    filters = {"status": status, "conversation_id": conversation_id}
    return answer(await approvals.find(caller.gateway.db, caller.tenant, filters, paging))


@router.get("/approvals/{approval_id}", response_model=resources.Approval)
async def get_approval(caller: Reader, approval_id: str) -> Response:
    """One proposed call, with its decision and its result."""
    return answer(await _read(caller, approval_id))


@router.post("/approvals/{approval_id}/decision", response_model=resources.Approval)
async def decide_approval(caller: Participant, approval_id: str, body: Decision) -> Response:
    """The first decision counts. The same one again gets 200; any other 409, with the approval under `approval`."""
    try:
        return answer(await decide(caller, approval_id, body))
    except Refused as refused:
        if PROBLEMS[refused.code][0] != 409:
            raise
        return problem(refused.code, approval=await _read(caller, approval_id))


@router.post("/approvals/{approval_id}/result", response_model=resources.Approval)
async def post_result(caller: Backend, approval_id: str, body: CallResult) -> Response:
    """The result of a call that your backend ran, or what became of one whose status is `unknown`."""
    gateway = caller.gateway
    result = cleaned(Outcome(body.status, body.result), (), gateway.settings.tools.max_output_chars).result
    by = f"key:{caller.holder.name}"
    return answer(
        await approvals.post_result(gateway.db, caller.tenant, approval_id, body.status, result, by, caller.once)
    )


async def decide(caller: Caller, approval_id: str, body: Decision) -> Json:
    approval, holder, approve = await _read(caller, approval_id), caller.holder, body.decision == "approve"
    edited = approve and body.arguments is not None and approval["status"] == "pending"
    if edited and (fault := argument_fault(approval["parameters"], body.arguments or {})):
        raise ErrandryError(
            "invalid_arguments", f"The arguments are not valid: {fault}. The approval is still pending."
        )
    by = holder.name if holder.conversation_id else body.decided_by or f"key:{holder.name}"
    decision = approvals.Decision(approve, by, body.arguments, body.reason, body.remember)
    return await approvals.decide(caller.gateway.db, caller.tenant, approval_id, decision, caller.once)


async def _read(caller: Caller, approval_id: str) -> Json:
    approval = await approvals.read(caller.gateway.db, caller.tenant, approval_id)
    caller.check_reach(approval["conversation_id"], "approval_not_found")
    return approval
