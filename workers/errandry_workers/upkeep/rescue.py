"""One round of the search for work that would otherwise wait for ever."""

import logging

from errandry.store import approvals, jobs
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)


async def rescue(worker: Worker) -> None:
    db, bus = worker.db, worker.bus
    overdue = await jobs.find_overdue(db, worker.lease_s)
    await bus.ring_unless_queued(overdue["unanswered"])
    for job in overdue["lapsed"]:
        shown = await bus.partial(job["conversation_id"], job["stream"]) if job["last_attempt"] else None
        if await jobs.take_back(db, job["subject"], job["role"], job["claim"], shown):
            logger.warning("Took back a lapsed %s claim on %s", job["role"], job["subject"])
    for approval_id in overdue["expired"]:
        await approvals.expire(db, approval_id)
    for tenant in overdue["waiting"]:
        await jobs.ring_waiting(db, tenant)
