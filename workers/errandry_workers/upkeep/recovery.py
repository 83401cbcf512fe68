"""Finds and restarts stalled work: lost wakeups, expired claims and approvals, and jobs that are due."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from errandry.formats.jsontext import Json
from errandry.store import Unavailable, approvals, conversions, jobs
from errandry.store.pool import POOL_SIZE
from errandry_workers.worker import Worker

T = TypeVar("T")

logger = logging.getLogger(__name__)

_UNSERVED_LEASES = 10
_TENANTS_AT_ONCE = 100


class Recovery:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._grace_until = 0.0
        self._served_at = time.monotonic()

    async def round(self) -> None:
        """Sends its statements side by side, since thousands of round trips in a row would take minutes."""
        db, overdue = self._worker.db, await self._find_overdue()
        await _for_each(overdue["expired_claims"], self._reclaim)
        await self._worker.bus.notify_unless_queued(overdue["unanswered"])
        await _for_each(overdue["expired"], lambda approval_id: approvals.expire(db, approval_id))
        tenants = overdue["waiting"]
        batches = [tenants[start : start + _TENANTS_AT_ONCE] for start in range(0, len(tenants), _TENANTS_AT_ONCE)]
        await _for_each(batches, lambda batch: jobs.notify_waiting(db, *batch))
        await self._abandon(overdue["unserved_files"])

    async def _reclaim(self, job: Json) -> None:
        shown = await self._worker.bus.partial(job["conversation_id"], job["stream"]) if job["last_attempt"] else None
        if await jobs.reclaim(self._worker.db, job["subject"], job["role"], job["claim"], shown):
            logger.warning("Reclaimed an expired %s claim on %s", job["role"], job["subject"])

    async def _abandon(self, file_ids: list[str]) -> None:
        """With no files worker, a message must still be answered. One that is only restarting is waited for."""
        if not file_ids:
            self._served_at = time.monotonic()
        elif time.monotonic() - self._served_at > _UNSERVED_LEASES * self._worker.lease_s:
            for file_id in file_ids:
                await conversions.abandon(self._worker.db, file_id)
            logger.error("An attachment has failed, since no files worker is alive. Start `errandry worker files`.")

    async def _find_overdue(self) -> Json:
        """Omits expired claims for one lease after Postgres was frozen or down, since no worker could renew them."""
        lease_s, asked_at = self._worker.lease_s, time.monotonic()
        try:
            overdue = await jobs.find_overdue(self._worker.db, lease_s)
        except Unavailable:
            self._grace_until = time.monotonic() + lease_s
            raise
        if (now := time.monotonic()) - asked_at > lease_s / 2:
            self._grace_until = now + lease_s
        return overdue | {"expired_claims": [], "unserved_files": []} if now < self._grace_until else overdue


async def _for_each(items: Iterable[T], action: Callable[[T], Awaitable[None]]) -> None:
    """Runs as many actions at a time as there are connections, so that the heartbeat never waits behind them all."""
    left = iter(items)

    async def work() -> None:
        for item in left:
            await action(item)

    for outcome in await asyncio.gather(*(work() for _ in range(POOL_SIZE)), return_exceptions=True):
        if outcome:
            raise outcome
