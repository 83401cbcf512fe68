"""Metrics for the whole deployment. They name no tenant, and reading them touches no finished work."""

from errandry.formats.jsontext import Json
from errandry.store.database import Database


async def read(db: Database) -> Json:
    """See `metrics` in routines/92_metrics.sql."""
    found: Json = await db.call("metrics")
    return found


async def fold_usage(db: Database) -> None:
    await db.call("fold_usage")
