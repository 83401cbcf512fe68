"""A worker's claim on one turn or tool call."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

Reason = Literal["lost", "draining", "deadline"]


class Stopped(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


class Claim:
    """`number` is set once Postgres grants the claim. It is `lost` if its turn is cancelled or upkeep reclaims it."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.number = 0
        self.asked_at = time.monotonic()
        self.stopped: Reason | None = None
        self._scope: asyncio.Timeout | None = None

    def stop(self, reason: Reason) -> None:
        if self.stopped != "lost":
            self.stopped = reason
        if self._scope and not self._scope.expired():
            self._scope.reschedule(0)

    @asynccontextmanager
    async def stoppable(self, seconds: float) -> AsyncIterator[None]:
        """Interrupts the block with `Stopped` on `stop`, or after `seconds`. Write to Postgres after the block."""
        if self.stopped or seconds <= 0:
            raise Stopped(self.stopped or "deadline")
        scope = self._scope = asyncio.timeout(seconds)
        try:
            async with scope:
                yield
        except TimeoutError:
            if not scope.expired():
                raise
            raise Stopped(self.stopped or "deadline") from None
        finally:
            self._scope = None
