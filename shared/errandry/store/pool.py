"""A process's connections to Postgres.

A statement fails at once if the server is gone, but waits for a working connection if the server only has no more to
give. SQLAlchemy's own pool cannot do the second, so its connections are kept here.
"""

import asyncio
from contextlib import nullcontext, suppress
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout, ReadOnlySqlTransaction

from errandry.runtime import periodic
from errandry.store.engine import Connection, make_engine
from errandry.store.watchdog import Watchdog

POOL_SIZE = 8
UNUSED_S = 10
"""Spare connections are closed after one to two times this long, since each holds several megabytes in Postgres."""

_WAIT_S = 10
_REOPEN_AFTER_S = 2

# The routines lock a row and then read what its last holder wrote, which only READ COMMITTED shows. A pooler reports a
# process id of its own. Behind one, a session's setting would not last, and might reach another program.
_ASK_FOR_READ_COMMITTED = """SELECT 'read committed' = CASE WHEN pg_backend_pid() = %(pid)s
    THEN set_config('default_transaction_isolation', 'read committed', false)
    ELSE current_setting('default_transaction_isolation') END"""
# The timeout frees the locks of a process that is paused before its COMMIT.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '3s'"


class Pool:
    def __init__(self, options: dict[str, Any], fail_fast: bool) -> None:
        self._engine = make_engine(options)
        self._watchdog = Watchdog(options) if fail_fast else None
        self._free = asyncio.Semaphore(POOL_SIZE)
        self._idle: list[Connection] = []
        self._working: set[Connection] = set()
        self._is_read_committed = True
        self._unused = 0
        self._shrinking: asyncio.Task[None] | None = None

    async def scalar(self, statement: str, parameters: dict[str, Any]) -> Any:
        """Raises psycopg's errors, or `TimeoutError` if no connection is available."""
        loop = asyncio.get_running_loop()
        give_up_at = loop.time() + _WAIT_S
        while True:
            await self._wait_in_line(give_up_at)
            is_refused = False
            try:
                if self._watchdog and self._watchdog.frozen:
                    raise TimeoutError("it seems frozen")
                with self._watchdog.statement() if self._watchdog else nullcontext():
                    if connection := await self._take():
                        return await self._run(connection, statement, parameters)
                is_refused = True
            finally:
                if is_refused:  # The pool is one smaller for a while.
                    loop.call_later(_REOPEN_AFTER_S, self._free.release)
                else:
                    self._free.release()

    async def close(self) -> None:
        if self._watchdog:
            await self._watchdog.close()
        if self._shrinking:
            await periodic.stop(self._shrinking)
        await self._drop_all()

    async def _wait_in_line(self, give_up_at: float) -> None:
        try:
            async with asyncio.timeout_at(give_up_at) if self._free.locked() else nullcontext():
                await self._free.acquire()
        except TimeoutError:
            raise TimeoutError("all connections are busy") from None

    async def _take(self) -> Connection | None:
        """Returns None if the server refuses a new connection while others work."""
        while self._idle:
            connection = self._idle.pop()
            self._unused = min(self._unused, len(self._idle))
            if connection.is_open:
                return connection
            await self._drop(connection)
        try:
            return await Connection.open(self._engine)
        except psycopg.OperationalError as error:
            if self._working and not isinstance(error, ConnectionTimeout):
                return None
            raise

    async def _run(self, connection: Connection, statement: str, parameters: dict[str, Any]) -> Any:
        try:
            with self._watchdog.on(connection.driver) if self._watchdog else nullcontext():
                return await self._execute(connection, statement, parameters)
        except psycopg.Error as error:
            if connection.driver.closed or isinstance(error, ReadOnlySqlTransaction):
                await self._drop_all()  # After a failover, they all point at the wrong server.
            raise
        except BaseException:  # A request to cancel may be on its way, and would end the next statement.
            self._working.discard(connection)
            raise
        finally:
            if connection in self._working and connection.is_idle:
                self._idle.append(connection)
            else:
                await self._drop(connection)

    async def _execute(self, connection: Connection, statement: str, parameters: dict[str, Any]) -> Any:
        if connection not in self._working:
            process = {"pid": connection.driver.info.backend_pid}
            self._is_read_committed = await connection.first(_ASK_FOR_READ_COMMITTED, process)
            self._working.add(connection)
            if len(self._working) > 1 and (not self._shrinking or self._shrinking.done()):
                self._shrinking = asyncio.create_task(self._shrink())
        if self._is_read_committed:
            return await connection.first(statement, parameters)
        await connection.driver.execute(_BEGIN)
        try:
            value = await connection.first(statement, parameters)
        except psycopg.Error:
            with suppress(psycopg.Error):
                await connection.driver.rollback()
            raise
        await connection.driver.commit()
        return value

    async def _shrink(self) -> None:
        """Connections are taken from the end of the list, so the first `_unused` have not been needed. One is kept."""
        while len(self._working) > 1:
            self._unused = len(self._idle)
            await asyncio.sleep(UNUSED_S)
            for _ in range(min(self._unused, len(self._working) - 1, len(self._idle))):
                await self._drop(self._idle.pop(0))

    async def _drop(self, connection: Connection) -> None:
        self._working.discard(connection)
        await connection.close()

    async def _drop_all(self) -> None:
        """Those that are in use are closed when their statements end."""
        idle, self._idle, self._working = self._idle, [], set()
        for connection in idle:
            await connection.close()
