"""Workers' heartbeats, and the search for work that has stalled."""

from collections.abc import Mapping

from errandry.effects import Json, Role
from errandry.partials import Partial
from errandry.store.database import Database


async def heartbeat(
    db: Database, worker: str, role: Role, slots: int, busy: int, lease_s: float, claims: Mapping[int, str]
) -> list[int]:
    """Renews claims, given with their turn or approval, and returns those that were lost."""
    held = {str(claim): subject for claim, subject in claims.items()}
    lost: list[int] = await db.call(
        "heartbeat", worker=worker, role=role, slots=slots, busy=busy, lease_s=lease_s, claims=held
    )
    return lost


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


async def can_commit(db: Database) -> bool:
    return bool(await db.value("SELECT to_json(current_setting('transaction_read_only') = 'off')"))


async def find_overdue(db: Database, lease_s: float) -> Json:
    """Lists `unanswered` bells, `lapsed` claims, `expired` approvals and tenants with jobs `waiting`."""
    found: Json = await db.call("find_overdue", lease_s=lease_s)
    return {kind: rows or [] for kind, rows in found.items()}


async def ring_waiting(db: Database, tenant: str) -> None:
    await db.change("ring_waiting", tenant=tenant)


async def take_back(db: Database, subject: str, role: str, claim: int, partial: Partial | None) -> bool:
    return bool(await db.change("take_back", subject=subject, role=role, claim=claim, partial=partial))
