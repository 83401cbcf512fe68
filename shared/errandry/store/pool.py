"""A process's connections to Postgres: SQLAlchemy's pool, set up to fail quickly when the server is gone or frozen."""

import asyncio
import select
from contextlib import nullcontext
from typing import Any, cast

import psycopg
from sqlalchemy import event
from sqlalchemy.engine import AdaptedConnection, ExceptionContext
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from errandry.formats import jsontext
from errandry.store.watchdog import Watchdog

POOL_SIZE = 8

_WAIT_S = 10


class Pool:
    def __init__(self, options: dict[str, Any], fail_fast: bool) -> None:
        self._watchdog = Watchdog(options) if fail_fast else None
        # Statements wait here, in order. SQLAlchemy's own queue wakes nobody when a new connection fails to open, so
        # during an outage each request in it would wait out the whole timeout.
        self._free = asyncio.Semaphore(POOL_SIZE)
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            connect_args=options,
            isolation_level="AUTOCOMMIT",
            pool_size=POOL_SIZE,
            pool_use_lifo=True,
            skip_autocommit_rollback=True,
            hide_parameters=True,
            json_deserializer=jsontext.loads,
            use_native_hstore=False,
        )
        event.listen(self._engine.sync_engine, "checkout", _replace_if_closed)
        event.listen(self._engine.sync_engine, "handle_error", _reconnect_if_read_only)

    async def scalar(self, statement: str, parameters: dict[str, Any]) -> Any:
        """Raises SQLAlchemy's errors, or `TimeoutError` if no connection is available."""
        try:
            async with asyncio.timeout(_WAIT_S if self._free.locked() else None):
                await self._free.acquire()
        except TimeoutError:
            raise TimeoutError("all connections are busy") from None
        try:
            if self._watchdog and self._watchdog.frozen:
                raise TimeoutError("it seems frozen")
            with self._watchdog.statement() if self._watchdog else nullcontext():
                return await self._run(statement, parameters)
        finally:
            self._free.release()

    async def close(self) -> None:
        if self._watchdog:
            await self._watchdog.close()
        await self._engine.dispose()

    async def _run(self, statement: str, parameters: dict[str, Any]) -> Any:
        connection = await self._engine.connect()  # `async with` would start a task just to return it.
        try:
            with self._watchdog.on(await _driver(connection)) if self._watchdog else nullcontext():
                return (await connection.exec_driver_sql(statement, parameters)).scalar()
        finally:
            await connection.close()


async def _driver(connection: AsyncConnection) -> psycopg.AsyncConnection:
    return cast(psycopg.AsyncConnection, (await connection.get_raw_connection()).driver_connection)


def _replace_if_closed(connection: AdaptedConnection, *_: object) -> None:
    """An idle connection has nothing to read unless it was closed. Unlike `pool_pre_ping`, this costs no round trip."""
    poller = select.poll()
    poller.register(connection.driver_connection.fileno(), select.POLLIN)
    if poller.poll(0):
        raise DisconnectionError


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """After a failover, pooled connections point at a standby. Drops them, so that new ones reach the primary."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
