"""Metrics for the whole deployment. They name no tenant, and reading them touches no finished work."""

from errandry.formats.jsontext import Json
from errandry.store.database import Database


async def read(db: Database) -> Json:
    """See `metrics` in routines/92_metrics.sql."""
    found: Json = await db.call("metrics")
    return found


async def live_workers(db: Database) -> list[Json]:
    found: list[Json] | None = await db.value(
        "SELECT json_agg(w ORDER BY id) FROM (SELECT id, role, slots, busy FROM workers WHERE alive_until > now()) w"
    )
    return found or []


async def fold_usage(db: Database) -> None:
    await db.call("fold_usage")
