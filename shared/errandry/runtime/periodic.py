"""Periodic tasks, which keep running when one round fails."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from errandry.errors import ErrandryError

_AFTER_FAILURE_S = 0.5
_CANCEL_AGAIN_S = 0.5

logger = logging.getLogger(__name__)


async def repeat(action: Callable[[], Awaitable[object]], pause_s: float) -> None:
    """Runs until cancelled. A failure that lasts is logged once. An outage of Postgres is left to the health check."""
    failing = None
    while True:
        try:
            await action()
            failing = None
        except ErrandryError as error:
            if error.code not in (failing, "database_unavailable"):
                logger.warning("%s", error.detail)
            failing = error.code
        except Exception:  # One bad round must not end a heartbeat or a sweep for good.
            logger.exception("A periodic task failed")
            failing = "unexpected"
        await asyncio.sleep(max(pause_s, _AFTER_FAILURE_S) if failing else pause_s)


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Cancels the tasks, and waits for their end.

    One cancellation may not do. redis-py writes under `asyncio.wait_for`, which in Python 3.11 drops a cancellation
    that comes just as the write ends.
    """
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=_CANCEL_AGAIN_S)
