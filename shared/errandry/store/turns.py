"""The gateway's reads and writes of turns."""

from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, newest_first, page


async def accept(
    db: Database, tenant: str, conversation_id: str, message: Json, backlog: int, idempotency: IdempotencyKey | None
) -> Json:
    """Returns `conversation_id`, `turn_id` and the `sequence` that precedes the turn's events."""
    accepted: Json = await db.change(
        "accept_message",
        idempotency,
        tenant=tenant,
        conversation=conversation_id,
        message=message,
        queued_turns=backlog,
    )
    return accepted


async def push(
    db: Database, tenant: str, new: Json, message: Json, backlog: int, idempotency: IdempotencyKey | None
) -> Json:
    """Like `accept`, but creates the conversation. Raises `Refused` with `external_id_taken` if it exists."""
    accepted: Json = await db.change(
        "push_message", idempotency, tenant=tenant, new=new, message=message, queued_turns=backlog
    )
    return accepted


async def retry(db: Database, tenant: str, turn_id: str, backlog: int, idempotency: IdempotencyKey | None) -> Json:
    accepted: Json = await db.change("retry_turn", idempotency, tenant=tenant, turn=turn_id, queued_turns=backlog)
    return accepted


async def cancel(
    db: Database, tenant: str, turn_id: str, shown: Json | None, idempotency: IdempotencyKey | None
) -> Json:
    turn: Json = await db.change("cancel_turn", idempotency, tenant=tenant, turn=turn_id, shown=shown)
    return turn


async def rate(
    db: Database, tenant: str, turn_id: str, rating: str, comment: str | None, idempotency: IdempotencyKey | None
) -> Json:
    turn: Json = await db.change("rate_turn", idempotency, tenant=tenant, turn=turn_id, rating=rating, comment=comment)
    return turn


async def read(db: Database, tenant: str, turn_id: str) -> Json:
    turn: Json | None = await db.value(
        "SELECT turn_view(t) FROM turns t WHERE id = %(id)s AND tenant = %(tenant)s", id=turn_id, tenant=tenant
    )
    if turn is None:
        raise Refused("turn_not_found")
    return turn


async def is_of_trial(db: Database, tenant: str, turn_id: str) -> bool:
    statement = """SELECT to_json(trial) FROM turns t JOIN conversations c ON c.id = conversation_id
        WHERE t.id = %(turn)s AND t.tenant = %(tenant)s"""
    return bool(await db.value(statement, turn=turn_id, tenant=tenant))


async def find(db: Database, tenant: str, filters: Json, paging: Paging) -> Json:
    return await newest_first(db, "turns", "turn_view", {"tenant": tenant, **filters}, paging)


async def attempts(db: Database, turn_id: str, paging: Paging) -> Json:
    rows = """SELECT claim AS key, attempt_view(a) AS item FROM attempts a
        WHERE turn_id = %(id)s AND claim > %(claim)s ORDER BY claim"""
    return await page(db, rows, paging, id=turn_id, claim=paging.numbers(1)[0])
