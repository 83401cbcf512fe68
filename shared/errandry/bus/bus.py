"""One process's access to Redis."""

import asyncio
import itertools
import uuid
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import orjson
from redis import RedisError
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError, MasterDownError, OutOfMemoryError, ReadOnlyError, ResponseError

from errandry.bus import keys, wakeups
from errandry.bus.pool import TIMEOUT_S, PrimaryPool, make_pool
from errandry.bus.subscriber import Inbox, Subscriber
from errandry.bus.wakeups import Wakeup
from errandry.bus.writer import Log, Writer
from errandry.conversation.partials import PartialText, join_partial
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.formats.passwords import without_passwords
from errandry.runtime.roles import Role
from errandry.settings.redis_url import read_redis_url

_WAKEUPS_AT_ONCE = 2000
_FAILURES = [
    (OutOfMemoryError, "redis_full"),
    (ReadOnlyError, "redis_read_only"),
    (AuthenticationError, "redis_refused"),
    (ResponseError, "redis_refused"),
]


class RedisFailure(ErrandryError):
    """Its `detail` is what Redis or its client said."""


class Bus:
    """While Redis is down, every read behaves as if it were empty."""

    def __init__(self, url: str) -> None:
        pool = make_pool(read_redis_url(url))
        self._url = url
        self._redis = Redis.from_pool(pool)
        self._writer = Writer(self._redis)
        self._subscriber = Subscriber(pool)
        if isinstance(pool, PrimaryPool):
            pool.on_failover = self._subscriber.reconnect

    async def close(self) -> None:
        await self._writer.drain()
        await self._subscriber.close()
        await self._redis.aclose()

    def publish(self, events: Sequence[Json], wanted: Sequence[Wakeup]) -> None:
        """Publishes the events of a committed change, and sends its wakeups."""
        for event in events:
            self._writer.send(
                "publish", channel=keys.events_channel(event["conversation_id"]), payload=jsontext.dumps(event)
            )
            if event["type"] == "turn.cancelled":
                self.stop_turn(event["turn_id"])
        for wakeup in wanted:
            self.notify(wakeup)

    def notify(self, wakeup: Wakeup) -> None:
        kind = "notify first" if wakeup.get("first") else "notify"
        self._writer.send(kind, wakeup["role"], payload=wakeups.envelope(wakeup))

    async def notify_unless_queued(self, wanted: Sequence[Wakeup]) -> None:
        """Sends the wakeups that are not already queued, so that busy workers get no duplicates."""
        with suppress(RedisError, OSError):
            for role in {wakeup["role"] for wakeup in wanted}:
                missing = {wakeup["id"]: wakeup for wakeup in wanted if wakeup["role"] == role}
                # New wakeups push the others further back, so one may be read twice, but none is skipped.
                for start in itertools.count(step=_WAKEUPS_AT_ONCE):
                    messages: Any = await self._redis.lrange(role, start, start + _WAKEUPS_AT_ONCE - 1)
                    for subject in map(wakeups.subject, messages):
                        missing.pop(subject, None)
                    if not missing or len(messages) < _WAKEUPS_AT_ONCE:
                        break
                for wakeup in missing.values():
                    self.notify(wakeup)

    async def queue_length(self, role: str) -> int:
        """Unlike the other reads, raises while Redis is down."""
        return await self._redis.llen(role)

    def stop_turn(self, turn_id: str) -> None:
        """Tells whichever worker streams this turn to close the model call now, not at its next heartbeat."""
        self._writer.send("publish", channel=keys.CANCELLED_TURNS, payload=turn_id.encode())

    async def echo(self, role: Role, wait_s: float) -> str | None:
        """Sends a test wakeup through the role's queue. Returns the name of the worker that answered in time."""
        wakeup_id = f"echo-{uuid.uuid4()}"
        with suppress(TimeoutError), self.inbox(keys.echo_channel(wakeup_id)) as inbox:
            async with asyncio.timeout(wait_s):
                while not (answers := inbox.take()):
                    if inbox.stale:  # The subscription is confirmed, so the answer cannot be missed.
                        inbox.stale = False
                        self.notify({"role": role, "id": wakeup_id, "options": {"echo": True}})
                    await inbox.wait(wait_s)
                return answers[0].decode()
        return None

    def answer_echo(self, wakeup_id: str, worker: str) -> None:
        self._writer.send("publish", channel=keys.echo_channel(wakeup_id), payload=worker.encode())

    def dismiss(self, approval_id: str) -> None:
        """Tells the gateway that asked for consent that the user has closed the dialog without deciding."""
        self._writer.send("publish", channel=keys.dismissal_channel(approval_id), payload=approval_id.encode())

    def inbox(self, channel: str) -> Inbox:
        return Inbox(self._subscriber, channel)

    def log(self, key: str, channel: str) -> Log:
        return Log(self._writer, key, channel)

    def delete(self, key: str) -> None:
        self._writer.send("delete", key)

    async def entries(self, key: str, after: int = 0) -> list[bytes]:
        try:
            found: Any = await self._redis.xrange(key, f"0-{after + 1}")
        except (RedisError, OSError):
            return []
        return [fields[b""] for _, fields in found]

    async def partial(self, conversation_id: str, stream: int) -> PartialText | None:
        """What an attempt has shown so far."""
        deltas = map(orjson.loads, await self.entries(keys.delta_log(conversation_id, stream)))
        return join_partial((delta.get("field", "message"), delta["text"]) for delta in deltas)

    async def unsubscribed(self, channels: Iterable[str]) -> list[str]:
        """Returns the channels that have no subscriber."""
        try:
            return [channel.decode() for channel, count in await self._redis.pubsub_numsub(*channels) if not count]  # type: ignore[union-attr]
        except (RedisError, OSError):
            return []

    async def forget(self, conversation_ids: Collection[str]) -> None:
        """Deletes all that Redis holds of these conversations."""
        with suppress(RedisError, OSError):
            async for key in self._redis.scan_iter(keys.LOGS, count=1000):
                if keys.conversation_of(key.decode()) in conversation_ids:
                    await self._redis.delete(key)

    async def probe(self, worker: str = "") -> None:
        """Runs the script, which also leaves the name of a `worker`. Raises `RedisFailure`."""
        async with self._naming_failures():
            await self._writer.probe(worker and keys.worker_mark(worker))

    async def unknown_workers(self, names: Sequence[str]) -> list[str]:
        """Returns those that have not left their names here. Raises `RedisFailure`."""
        async with self._naming_failures(), self._redis.pipeline(transaction=False) as pipeline:
            for name in names:
                pipeline.exists(keys.worker_mark(name))
            return [name for name, exists in zip(names, await pipeline.execute(), strict=True) if not exists]

    @asynccontextmanager
    async def _naming_failures(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(2 * TIMEOUT_S):
                yield
        except (RedisError, OSError) as error:
            if isinstance(error, ReadOnlyError):  # A managed Redis fails over by giving its name to another server.
                self._subscriber.reconnect()
                with suppress(RedisError, OSError):
                    await self._redis.connection_pool.disconnect(inuse_connections=False)
            code = next((code for kind, code in _FAILURES if isinstance(error, kind)), "redis_unreachable")
            if isinstance(error, MasterDownError) or str(error).startswith(("NOREPLICAS", "BUSY ")):
                code = "redis_busy"
            raise RedisFailure(code, without_passwords(str(error) or "it timed out", self._url)) from None
