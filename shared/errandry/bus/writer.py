"""The process's one writer to Redis. Callers never wait for it, and never see it fail."""

import asyncio
import uuid
from pathlib import Path
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from errandry.bus.keys import LOG_TTL_S, PROBE
from errandry.runtime.roles import ROLES

_SCRIPT = Path(__file__).with_name("flush.lua").read_text(encoding="utf-8")
_RETRY_S = 0.25
_PAUSE_PER_LOG_S = 0.001
_LONGEST_PAUSE_S = 0.015


class Log:
    """Numbered entries in a Redis stream, each also published. They are kept, to be sent again if Redis loses them."""

    def __init__(self, writer: "Writer", key: str, channel: str) -> None:
        self.key, self.channel = key, channel
        self.entries: list[bytes] = []
        self._writer = writer
        writer.logs[key] = self

    def append(self, payload: bytes) -> None:
        self.entries.append(payload)
        self._writer.send("append", self.key, self.channel, len(self.entries), payload)

    def close(self) -> None:
        if self._writer.logs.get(self.key) is self:
            del self._writer.logs[self.key]


class Writer:
    """Batches the operations from one pass of the event loop into one script call, in order.

    While it writes several replies it pauses after each call, since a call costs more than the operations in it.
    """

    def __init__(self, redis: Redis) -> None:
        self.logs: dict[str, Log] = {}
        self._script = redis.register_script(_SCRIPT)
        self._batch: list[str | bytes | int] = []
        self._flushing: asyncio.Task[None] | None = None

    def send(self, kind: str, key: str = "", channel: str = "", index: int = 0, payload: bytes = b"") -> None:
        self._batch += (kind, key, channel, index, payload)
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush())

    async def drain(self) -> None:
        """Waits for what was sent so far, but not for a Redis that is down."""
        if self._flushing:
            await asyncio.wait([self._flushing], timeout=1)

    async def probe(self, mark: str = "") -> None:
        """Runs each of the script's commands at once, and renews the log `mark`. Raises what Redis answers."""
        # Redis checks its memory only at a script's first write, and a user's rights to every key that is declared.
        key = f"{PROBE}:{uuid.uuid4()}"  # A script that fails halfway leaves its entry, and would skip it next time.
        delete = ("delete", key, "", 0, b"")
        batch = ["append", key, PROBE, 1, b"", *delete]
        batch += ("notify", key, "", 0, b"", "notify first", key, "", 0, b"", *delete)
        if mark:
            batch += ("delete", mark, "", 0, b"", "append", mark, PROBE, 1, b"")
        await self._run(batch, *ROLES)

    async def _run(self, batch: list[Any], *more_keys: str) -> list[bytes]:
        """Declares the keys, since some servers let a script use no others."""
        keys = list({*batch[1::5], *more_keys} - {""})
        behind: list[bytes] = await self._script(keys=keys, args=[LOG_TTL_S, *batch])
        return behind

    async def _flush(self) -> None:
        try:
            while self._batch:
                batch, self._batch = self._batch, []
                try:
                    behind = await self._run(batch)
                except (RedisError, OSError):
                    await self._recover()
                    continue
                for key in set(behind):
                    if log := self.logs.get(key.decode()):
                        self._resend(log, 0)
                if len(self.logs) > 1:
                    await asyncio.sleep(min(_PAUSE_PER_LOG_S * len(self.logs), _LONGEST_PAUSE_S))
        finally:
            self._flushing = None

    async def _recover(self) -> None:
        """The batch is dropped: readers find stored events in Postgres, and upkeep resends the wakeups.

        The health check logs the cause.
        """
        await asyncio.sleep(_RETRY_S)
        # Resend each log's last entry. If Redis lacks earlier ones, the script reports that, and all are resent.
        for log in self.logs.values():
            self._resend(log, max(len(log.entries) - 1, 0))

    def _resend(self, log: Log, start: int) -> None:
        for index, payload in enumerate(log.entries[start:], start + 1):
            self._batch += ("append", log.key, log.channel, index, payload)
