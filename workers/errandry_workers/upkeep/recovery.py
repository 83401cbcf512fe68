"""Finds and restarts stalled work: lost wakeups, expired claims and approvals, and jobs that are due."""

import logging
import time

from errandry.formats.jsontext import Json
from errandry.store import Unavailable, approvals, conversions, jobs
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)

_UNSERVED_LEASES = 10


class Recovery:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._grace_until = 0.0
        self._served_at = time.monotonic()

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
        await self._abandon(overdue["unserved_files"])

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
