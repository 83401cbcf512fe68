"""Workers' heartbeats and permits, and the search for work that has stalled."""

from collections.abc import Mapping

from errandry.conversation.partials import PartialText
from errandry.formats.jsontext import Json
from errandry.runtime.roles import Role
from errandry.store.database import Database


async def heartbeat(
    db: Database, worker: str, role: Role, slots: int, busy: int, lease_s: float, claims: Mapping[int, str]
) -> list[int]:
    """Renews `claims` (claim number to subject). Returns the claims that this worker has lost."""
    held = {str(claim): subject for claim, subject in claims.items()}
    lost: list[int] = await db.call(
        "heartbeat", worker=worker, role=role, slots=slots, busy=busy, lease_s=lease_s, claims=held
    )
    return lost


async def take_permit(db: Database, subject: str, claim: int, model: str, cap: int) -> Json:
    """Returns whether it is `granted`, and the subject of the job that it `displaced`, if any."""
    taken: Json = await db.call("take_permit", subject=subject, claim=claim, model=model, cap=cap)
    return taken


async def put_off(db: Database, subject: str, role: Role, claim: int, delay_s: float) -> None:
    await db.change("put_off_job", subject=subject, role=role, claim=claim, delay_s=delay_s)


async def sign_off(db: Database, worker: str) -> None:
    await db.value("DELETE FROM workers WHERE id = %(id)s RETURNING to_json(true)", id=worker)


async def status(db: Database, tenant: str) -> Json:
    """The live `workers` by role, and the tenant's `backlog`."""
    found: Json = await db.value(
        """SELECT json_build_object('backlog', backlog(%(tenant)s), 'workers', coalesce((
            SELECT json_object_agg(role, count) FROM (
                SELECT role, count(*) FROM workers WHERE alive_until > now() GROUP BY role) alive), '{}'))""",
        tenant=tenant,
    )
    return found


async def find_overdue(db: Database, lease_s: float) -> Json:
    """Returns the overdue work, by kind.

    The kinds are `unanswered` wakeups, `expired_claims`, `expired` approvals, `unserved_files` that no worker is
    there for, and tenants with jobs `waiting`.
    """
    found: Json = await db.call("find_overdue", lease_s=lease_s)
    return {kind: rows or [] for kind, rows in found.items()}


async def notify_waiting(db: Database, *tenants: str) -> None:
    await db.change("notify_waiting", tenants=tenants)


async def reclaim(db: Database, subject: str, role: str, claim: int, partial: PartialText | None) -> bool:
    return bool(await db.change("reclaim_job", subject=subject, role=role, claim=claim, partial=partial))
