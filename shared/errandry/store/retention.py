"""Deletion of expired rows, idle conversations and old trials."""

from errandry.store.database import Database

TRIAL_DAYS = 7


async def delete_expired(db: Database) -> bool:
    """Deletes a batch of old tokens, idempotency keys, deliveries, schedules and erasures. Says if more may remain."""
    return bool(await db.call("delete_expired"))


async def idle_conversations(db: Database, idle_s: float, after: str | None) -> list[str]:
    """Returns a batch of ids of idle conversations. An id contains its creation time, so newer rows are not read."""
    found: list[str] | None = await db.value(
        """SELECT json_agg(id) FROM (
            SELECT id FROM conversations
            WHERE id > %(after)s AND id < (SELECT id_at(now() - make_interval(secs => %(idle_s)s)))
              AND updated_at < now() - make_interval(secs => %(idle_s)s)
            ORDER BY id LIMIT 500) idle""",
        idle_s=idle_s,
        after=after or "00000000-0000-0000-0000-000000000000",
    )
    return found or []


async def old_trials(db: Database) -> dict[str, str]:
    """A batch of their ids, each with its tenant. Age counts, since a repeating schedule keeps one busy."""
    found: dict[str, str] | None = await db.value(
        """SELECT json_object_agg(id, tenant) FROM (
            SELECT id, tenant FROM conversations
            WHERE trial AND id < (SELECT id_at(now() - make_interval(days => %(days)s))) ORDER BY id LIMIT 100) old""",
        days=TRIAL_DAYS,
    )
    return found or {}


async def delete_if_idle(db: Database, conversation_id: str, idle_s: float) -> bool:
    return await db.change("delete_idle_conversation", conversation=conversation_id, idle_s=idle_s) is not None
