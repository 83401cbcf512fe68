"""kombu's Sentinel transport, made to leave an old primary that is still up. kombu asks only as it connects.

Like consumer.py, it relies on classes that kombu does not document as hooks. tests/deploy/test_sentinel.py fails if
they change.
"""

import time
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import redis
from kombu.transport.redis import SentinelChannel, SentinelTransport

from errandry.bus.pool import ASK_SENTINELS_EVERY_S

# A sentinel that hangs must not hold up the thread that receives wakeups.
_ASKING = ThreadPoolExecutor(1, thread_name_prefix="sentinels")
_SENDING_POOLS: weakref.WeakSet[Any] = weakref.WeakSet()


class _Channel(SentinelChannel):
    master_name: str

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)  # type: ignore[no-untyped-call]
        self.sentinels, self.primary = self.async_pool.sentinel_manager, self.async_pool.master_address
        _ASKING.submit(_SENDING_POOLS.add, self.pool)  # Only that thread touches the set.


class Transport(SentinelTransport):
    Channel = _Channel
    _answer: Future[tuple[str, int]] | None = None
    _asked_at = 0.0

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        """This is how a worker receives."""
        super().register_with_event_loop(connection, loop)  # type: ignore[no-untyped-call]
        loop.call_repeatedly(ASK_SENTINELS_EVERY_S / 2, self._check_primary)

    def drain_events(self, connection: Any, timeout: Any = None) -> Any:  # type: ignore[override]
        """This is how Flower receives."""
        self._check_primary()
        return super().drain_events(connection, timeout)  # type: ignore[no-untyped-call]

    def _check_primary(self) -> None:
        if self._answer and self._answer.done():
            answer, self._answer = self._answer, None
            if not answer.exception():
                self._leave_for(answer.result())
        if self.channels and not self._answer and time.monotonic() > self._asked_at + ASK_SENTINELS_EVERY_S:
            self._answer, self._asked_at = _ASKING.submit(_find_primary, self.channels[0]), time.monotonic()

    def _leave_for(self, primary: tuple[str, int]) -> None:
        """Raises as if the connection were lost, so that Celery subscribes again."""
        if behind := [channel for channel in self.channels if channel.primary != primary]:
            for channel in behind:
                channel.primary = primary
                channel.async_pool.disconnect()
            raise redis.ConnectionError("Redis has failed over")


def _find_primary(channel: _Channel) -> tuple[str, int]:
    primary: tuple[str, int] = channel.sentinels.discover_master(channel.master_name)
    for pool in _SENDING_POOLS:  # Celery keeps connections that only send, such as for the answers to a health check.
        if pool.master_address != primary:
            pool.disconnect(inuse_connections=False)
    return primary
