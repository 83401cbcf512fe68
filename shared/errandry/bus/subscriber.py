"""The process's one pub/sub connection, shared by any number of inboxes."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from typing import Self

from redis import RedisError
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection

from errandry.runtime import periodic

INBOX_BYTES = 1_000_000

_PING_S = 5
_RETRY_S = 0.25

logger = logging.getLogger(__name__)


class Inbox:
    """One listener's messages. `stale` means that some may have been missed: read them from Postgres or the log."""

    __slots__ = ("_channel", "_due_at", "_messages", "_size", "_subscriber", "_timer", "_waiter", "stale")

    def __init__(self, subscriber: "Subscriber", channel: str) -> None:
        self.stale = False
        self._subscriber, self._channel = subscriber, channel.encode()
        self._messages: list[bytes] = []
        self._size = 0
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._due_at = 0.0

    def __enter__(self) -> Self:
        """The inbox turns stale once its subscription is confirmed, and again after every reconnection."""
        self._subscriber.add(self._channel, self)
        return self

    def __exit__(self, *_: object) -> None:
        self._subscriber.remove(self._channel, self)
        if self._timer:
            self._timer.cancel()

    def put(self, message: bytes) -> None:
        self._size += len(message)
        if self._size > INBOX_BYTES:
            self.mark_stale()
        else:
            self._messages.append(message)
            self.wake()

    def mark_stale(self) -> None:
        self.stale = True
        self._messages, self._size = [], 0
        self.wake()

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, timeout_s: float) -> None:
        """Returns once there is a message, the inbox is stale, it is woken, or the time is up."""
        if self._messages or self.stale:
            return
        loop = asyncio.get_running_loop()
        self._waiter, earlier, self._due_at = loop.create_future(), self._due_at, loop.time() + timeout_s
        # One timer serves many waits, since most end with a message, long before their time.
        if not self._timer or self._due_at < earlier:
            self._set_timer()
        await self._waiter

    def take(self) -> list[bytes]:
        messages, self._messages, self._size = self._messages, [], 0
        return messages

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_at(self._due_at, self._on_timer, self._due_at)

    def _on_timer(self, set_for: float) -> None:
        self._timer = None
        if self._due_at > set_for:
            self._set_timer()
        else:
            self.wake()


class Subscriber:
    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._inboxes: dict[bytes, set[Inbox]] = {}
        self._confirmed: set[bytes] = set()
        self._commands: list[tuple[str, bytes]] = []
        self._has_commands = asyncio.Event()
        self._last_read_at = 0.0
        self._outdated = False
        self._task: asyncio.Task[None] | None = None

    def add(self, channel: bytes, inbox: Inbox) -> None:
        self._task = self._task or asyncio.create_task(self._stay_connected())
        if channel not in self._inboxes:
            self._inboxes[channel] = set()
            self._command("SUBSCRIBE", channel)
        self._inboxes[channel].add(inbox)
        if channel in self._confirmed:
            inbox.mark_stale()

    def remove(self, channel: bytes, inbox: Inbox) -> None:
        self._inboxes[channel].discard(inbox)
        if not self._inboxes[channel]:
            del self._inboxes[channel]
            self._confirmed.discard(channel)
            self._command("UNSUBSCRIBE", channel)

    def reconnect(self) -> None:
        """Leaves a server that still answers, but is no longer the primary."""
        self._outdated = True
        self._has_commands.set()

    async def close(self) -> None:
        if self._task:
            await periodic.stop(self._task)

    def _command(self, name: str, channel: bytes) -> None:
        self._commands.append((name, channel))
        self._has_commands.set()

    async def _stay_connected(self) -> None:
        while True:
            connection = self._pool.make_connection()  # type: ignore[no-untyped-call]
            self._commands = [("SUBSCRIBE", channel) for channel in self._inboxes]
            self._has_commands.set()
            self._outdated = False
            try:
                await connection.connect()
                self._last_read_at = time.monotonic()
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._write(connection))
                    tasks.create_task(self._read(connection))
            except* (RedisError, OSError):
                logger.debug("The pub/sub connection is down")
            finally:
                self._confirmed.clear()
                with suppress(RedisError, OSError):
                    await connection.disconnect(nowait=True)
            await asyncio.sleep(_RETRY_S)

    async def _write(self, connection: AbstractConnection) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PING_S):
                    await self._has_commands.wait()
            self._has_commands.clear()
            # redis-py would reconnect by itself, and without the subscriptions.
            if self._outdated or not connection.is_connected or time.monotonic() - self._last_read_at > 3 * _PING_S:
                raise ConnectionError
            commands, self._commands = self._commands or [("PING", b"")], []
            await connection.send_packed_command(connection.pack_commands(commands), check_health=False)

    async def _read(self, connection: AbstractConnection) -> None:
        while True:
            reply = await connection.read_response(timeout=math.inf)
            self._last_read_at = time.monotonic()
            if not isinstance(reply, list) or (inboxes := self._inboxes.get(reply[1])) is None:
                continue
            if reply[0] == b"message":
                for inbox in inboxes:
                    inbox.put(reply[2])
            elif reply[0] == b"subscribe":
                self._confirmed.add(reply[1])
                for inbox in inboxes:
                    inbox.mark_stale()
