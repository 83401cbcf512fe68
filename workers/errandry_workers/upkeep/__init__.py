"""The upkeep worker: rescues stalled work, sends webhooks, and deletes what is old. Any number may run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from errandry_workers.process import Handler
from errandry_workers.upkeep.rescue import Rescue
from errandry_workers.upkeep.tidying import tidy
from errandry_workers.upkeep.webhooks import sending_webhooks
from errandry_workers.worker import Worker

RESCUE_EVERY_S = 0.5
TIDY_EVERY_S = 60


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[Handler]:
    """Rescues and webhooks must go on while Redis is down, so they run on timers. Tidying can wait, and is rung for."""
    worker.repeat(Rescue(worker).round, RESCUE_EVERY_S)
    worker.repeat(lambda: worker.bus.ring_unless_queued([{"role": "upkeep", "id": "tidy"}]), TIDY_EVERY_S)
    async with sending_webhooks(worker):
        yield lambda _: tidy(worker)
