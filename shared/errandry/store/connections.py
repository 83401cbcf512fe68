"""A process's connections to Postgres and Redis."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from errandry.bus import Bus
from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Database, Unavailable
from errandry.store.schema import check_schema

_SCHEMA_EVERY_S = 10

logger = logging.getLogger(__name__)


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
    watch = asyncio.create_task(_stop_when_outdated(db))
    try:
        await _wait_for_schema(db)
        yield Connections(settings, db, bus)
    finally:
        watch.cancel()
        await bus.close()
        await db.close()


async def _wait_for_schema(db: Database) -> None:
    """Checks the schema, retrying for a few seconds in case Postgres is still starting."""
    give_up_at = time.monotonic() + 5
    while time.monotonic() < give_up_at:
        with suppress(Unavailable):
            await check_schema(db)
            return
        await asyncio.sleep(0.25)
    await check_schema(db)


async def _stop_when_outdated(db: Database) -> None:
    """Ends this process as SIGTERM does, once a migration has left its release behind."""
    while True:
        await asyncio.sleep(_SCHEMA_EVERY_S)
        try:
            await check_schema(db)
        except ErrandryError as error:
            if error.code == "schema_unknown":
                logger.error("%s", error.detail)
                os.kill(os.getpid(), signal.SIGTERM)
                return
