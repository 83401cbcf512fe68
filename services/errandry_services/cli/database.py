"""Database access for operator commands, which use Postgres directly rather than a tenant's key."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from errandry_services.cli.connection import deployed_settings

if TYPE_CHECKING:
    from errandry.store import Database

T = TypeVar("T")


def with_database(work: Callable[["Database"], Awaitable[T]]) -> T:
    from errandry.store import Database
    from errandry.store.schema import check_schema

    async def run() -> T:
        db = Database(deployed_settings().required("database_url"))
        try:
            await check_schema(db)
            return await work(db)
        finally:
            await db.close()

    return asyncio.run(run())
