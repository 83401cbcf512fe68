"""Commands that are the operator's, and so work on Postgres itself rather than through a tenant's key."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from errandry_services.cli.connection import deployed_settings

if TYPE_CHECKING:
    from errandry.store import Database

Result = TypeVar("Result")


def with_database(work: Callable[["Database"], Awaitable[Result]]) -> Result:
    from errandry.store import Database
    from errandry.store.schema import check_schema

    async def run() -> Result:
        db = Database(deployed_settings().required("database_url"))
        try:
            await check_schema(db)
            return await work(db)
        finally:
            await db.close()

    return asyncio.run(run())
