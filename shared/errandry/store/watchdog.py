"""Tells a frozen Postgres from a slow statement, so that requests are refused rather than left hanging.

A paused server, or one on a paused host, keeps its connections open. A deadline on every statement would also
end those that are merely slow. So when nothing has been answered for a while, a new connection tests the server.
"""

import asyncio
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout

from errandry.runtime import periodic

_SILENCE_S = 1
_PROBE_S = 2


class Watchdog:
    def __init__(self, options: dict[str, Any]) -> None:
        self.frozen = False
        self._waiting: set[psycopg.AsyncConnection] = set()
        self._options: dict[str, Any] = options | {"connect_timeout": _PROBE_S}
        self._statements = 0
        self._silent_since = 0.0
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def statement(self) -> Iterator[None]:
        """Watches a statement, including the opening of its connection."""
        if not self._statements:
            self._silent_since = time.monotonic()
        self._statements += 1
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            yield
            self._silent_since = time.monotonic()
        finally:
            self._statements -= 1

    @contextmanager
    def on(self, connection: psycopg.AsyncConnection) -> Iterator[None]:
        self._waiting.add(connection)
        try:
            yield
        finally:
            self._waiting.discard(connection)

    async def close(self) -> None:
        if self._task:
            await periodic.stop(self._task)

    async def _watch(self) -> None:
        while self._statements or self.frozen:
            since = self._silent_since
            if (left_s := since + _SILENCE_S - time.monotonic()) > 0:
                await asyncio.sleep(left_s)
                continue
            self.frozen = await self._probe_hangs() and self._silent_since == since
            if self.frozen:
                self._disconnect()
            else:
                self._silent_since = time.monotonic()

    async def _probe_hangs(self) -> bool:
        """Whether a new connection times out. A refused one does not count: statements then fail by themselves."""
        try:
            await (await psycopg.AsyncConnection.connect(**self._options)).close()
        except psycopg.OperationalError as error:
            return isinstance(error, ConnectionTimeout)
        return False

    def _disconnect(self) -> None:
        """Shuts down the waiting sockets. Cancelling would hang, since psycopg waits for the server to confirm it."""
        for connection in self._waiting:
            with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
                duplicate.shutdown(socket.SHUT_RDWR)
