"""Finds and restarts stalled work: lost wakeups, expired claims and approvals, and jobs that are due."""

import logging
import time

from errandry.formats.jsontext import Json
from errandry.store import Unavailable, approvals, jobs
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)


class Recovery:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._grace_until = 0.0

    async def round(self) -> None:
        db, bus = self._worker.db, self._worker.bus
        overdue = await self._find_overdue()
        await bus.notify_unless_queued(overdue["unanswered"])
        for job in overdue["expired_claims"]:
            shown = await bus.partial(job["conversation_id"], job["stream"]) if job["last_attempt"] else None
            if await jobs.reclaim(db, job["subject"], job["role"], job["claim"], shown):
                logger.warning("Reclaimed an expired %s claim on %s", job["role"], job["subject"])
        for approval_id in overdue["expired"]:
            await approvals.expire(db, approval_id)
        for tenant in overdue["waiting"]:
            await jobs.notify_waiting(db, tenant)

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
        return overdue | {"expired_claims": []} if now < self._grace_until else overdue
