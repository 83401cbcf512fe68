"""Approvals: deciding them, and running the calls that they allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.keys import Credential
from errandry.store.pages import Days, Paging, newest_first


@dataclass(frozen=True, slots=True)
class DecisionRecord:
    approve: bool
    by: str
    credential: Credential
    arguments: Json | None = None
    reason: str | None = None
    remember: bool = False


async def read(db: Database, tenant: str, approval_id: str) -> Json:
    approval: Json | None = await db.value(
        "SELECT approval_view(a) FROM approvals a WHERE id = %(id)s AND tenant = %(tenant)s",
        id=approval_id,
        tenant=tenant,
    )
    if approval is None:
        raise Refused("approval_not_found")
    return approval


async def read_for_link(db: Database, approval_id: str) -> Json:
    """All that a consent link may show. Only staff see bound values, and nobody sees the `call` after its expiry."""
    approval: Json | None = await db.value(
        """SELECT json_build_object(
            'tenant', a.tenant, 'language', c.language, 'timezone', user_profile -> 'timezone',
            'expires_at', expires_at,
            'status', CASE WHEN status = 'pending' AND expires_at <= now() THEN 'expired' ELSE status END,
            'call', CASE WHEN expires_at > now() AND approver(a) <> 'operator' THEN json_build_object(
                'tool', tool, 'explanation', explanation,
                'arguments', CASE approver(a) WHEN 'staff' THEN arguments || bound ELSE arguments END) END)
        FROM approvals a JOIN conversations c ON c.id = a.conversation_id WHERE a.id = %(id)s""",
        id=approval_id,
    )
    if approval is None:
        raise Refused("approval_not_found")
    return approval


async def find(db: Database, tenant: str, filters: Json, paging: Paging, days: Days | None = None) -> Json:
    """A backend asks people about the pending ones, so those of a trial are listed only for its conversation."""
    is_polled = filters.get("status") == "pending" and not filters.get("conversation_id")
    filters = {"tenant": tenant, **filters, "trial": False if is_polled else None}
    sql_of = {"trial": "(SELECT trial FROM conversations WHERE id = conversation_id) = %(trial)s"}
    return await newest_first(db, "approvals", "approval_view", filters, paging, days, sql_of)


async def decide(
    db: Database, tenant: str, approval_id: str, decision: DecisionRecord, idempotency: IdempotencyKey | None
) -> Json:
    try:
        approval: Json = await db.change(
            "decide_approval",
            idempotency,
            tenant=tenant,
            approval=approval_id,
            approve=decision.approve,
            arguments=decision.arguments,
            reason=decision.reason,
            by=decision.by,
            credential=decision.credential,
            remember=decision.remember,
        )
    except Refused as refused:
        if refused.code == "approval_expired":
            await expire(db, approval_id)
        raise
    return approval


async def expire(db: Database, approval_id: str) -> None:
    await db.change("expire_approval", approval=approval_id)


async def post_result(
    db: Database, tenant: str, approval_id: str, status: str, result: str, by: str, idempotency: IdempotencyKey | None
) -> Json:
    approval: Json = await db.change(
        "post_result", idempotency, tenant=tenant, approval=approval_id, status=status, result=result, by=by
    )
    return approval


async def claim_call(
    db: Database, approval_id: str, lease_s: float, copy_id: str | None = None, fingerprints: tuple[str, ...] = ()
) -> Json | None:
    """Claims an approved call and returns it, or None if it cannot. With no `claim`, there is nothing to run."""
    call: Json | None = await db.change(
        "claim_call", approval=approval_id, lease_s=lease_s, copy=copy_id, fingerprints=fingerprints
    )
    return call


async def finish_call(
    db: Database, approval_id: str, claim: int, status: str, result: str, sources: Sequence[Any]
) -> str | None:
    """Stores the call's result. Returns the approval's new status, or None if the claim was lost."""
    reached: str | None = await db.change(
        "finish_call", approval=approval_id, claim=claim, status=status, result=result, sources=list(sources)
    )
    return reached
