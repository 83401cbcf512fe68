"""A process's connections to Postgres.

They stay checked out of SQLAlchemy, whose checkout and return cost almost as much CPU as a statement.
"""

import asyncio
import select
from typing import Any

import orjson
import psycopg
from sqlalchemy import NullPool
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from errandry.store.watchdog import Watchdog

POOL_SIZE = 8

_WAIT_S = 10


class Pool:
    def __init__(self, options: dict[str, Any], impatient: bool) -> None:
        self._watchdog = Watchdog(options) if impatient else None
        self._free = asyncio.Semaphore(POOL_SIZE)
        self._idle: list[AsyncConnection] = []
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            connect_args=options,
            isolation_level="AUTOCOMMIT",
            poolclass=NullPool,
            skip_autocommit_rollback=True,
            hide_parameters=True,
            json_deserializer=orjson.loads,
            use_native_hstore=False,
        )

    async def scalar(self, statement: str, parameters: dict[str, Any]) -> Any:
        """Raises SQLAlchemy's errors, or `TimeoutError` if there is no connection to be had."""
        try:
            async with asyncio.timeout(_WAIT_S if self._free.locked() else None):
                await self._free.acquire()
        except TimeoutError:
            raise TimeoutError("all connections are busy") from None
        try:
            if not self._watchdog:
                return await self._run(await self._take(), statement, parameters)
            if self._watchdog.frozen:
                raise TimeoutError("it seems frozen")
            with self._watchdog.statement():
                connection = await self._take()
                with self._watchdog.on(_driver(connection)):
                    return await self._run(connection, statement, parameters)
        finally:
            self._free.release()

    async def close_idle(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def close(self) -> None:
        if self._watchdog:
            await self._watchdog.close()
        await self.close_idle()

    async def _take(self) -> AsyncConnection:
        while self._idle:
            connection = self._idle.pop()
            if not _closed_by_server(connection):
                return connection
            await connection.invalidate()
        return await self._engine.connect()

    async def _run(self, connection: AsyncConnection, statement: str, parameters: dict[str, Any]) -> Any:
        try:
            return (await connection.exec_driver_sql(statement, parameters)).scalar()
        finally:
            # SQLAlchemy has closed one that broke, or whose statement was cancelled.
            if not connection.invalidated:
                self._idle.append(connection)


def _driver(connection: AsyncConnection) -> psycopg.AsyncConnection:
    driver: psycopg.AsyncConnection = connection.sync_connection.connection.driver_connection  # type: ignore[union-attr, assignment]
    return driver


def _closed_by_server(connection: AsyncConnection) -> bool:
    """An idle connection has nothing to read unless it was closed. Seeing that costs no round trip."""
    poller = select.poll()
    poller.register(_driver(connection).fileno(), select.POLLIN)
    return bool(poller.poll(0))
