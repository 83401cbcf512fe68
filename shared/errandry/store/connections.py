"""A process's connections to Postgres and Redis."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from errandry.bus import Bus
from errandry.settings import Settings
from errandry.store import Database, Unavailable
from errandry.store.schema import check_schema


@dataclass(frozen=True, slots=True)
class Connections:
    settings: Settings
    db: Database
    bus: Bus


@asynccontextmanager
async def connect(settings: Settings, *, fail_fast: bool = False) -> AsyncIterator[Connections]:
    """Raises if Postgres does not answer, or has a schema that this version cannot use. Redis may be down."""
    bus = Bus(settings.required("redis_url"))
    db = Database(settings.required("database_url"), bus, fail_fast=fail_fast)
    try:
        await _wait_for_schema(db)
        yield Connections(settings, db, bus)
    finally:
        await bus.close()
        await db.close()


async def _wait_for_schema(db: Database) -> None:
    """Checks the schema, retrying for a few seconds in case Postgres is still starting."""
    give_up_at = time.monotonic() + 5
    while time.monotonic() < give_up_at:
        with suppress(Unavailable):
            return await check_schema(db)
        await asyncio.sleep(0.25)
    return await check_schema(db)
