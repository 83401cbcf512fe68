"""Deletes expired idempotency keys and tokens, old trials, and conversations past `retention_days`."""

import logging
from contextlib import suppress

from errandry.store import Refused, erasures, metrics, retention
from errandry_workers import reports
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)


async def clean_up(worker: Worker) -> None:
    await metrics.fold_usage(worker.db)
    while await retention.delete_expired(worker.db) and not worker.out_of_time:
        pass
    await _delete_old_trials(worker)
    if worker.settings.retention_days:
        await _delete_idle(worker, worker.settings.retention_days * 86400)
    reports.done("cleaned up")


async def _delete_old_trials(worker: Worker) -> None:
    erasure = erasures.Erasure("retention", None, None)
    while not worker.out_of_time and (trials := await retention.old_trials(worker.db)):
        for trial, tenant in trials.items():
            with suppress(Refused):
                await erasures.delete_conversation(worker.db, tenant, trial, erasure)
        await worker.bus.forget(set(trials))


async def _delete_idle(worker: Worker, idle_s: float) -> None:
    after = None
    while not worker.out_of_time and (idle := await retention.idle_conversations(worker.db, idle_s, after)):
        deleted = [each for each in idle if await retention.delete_if_idle(worker.db, each, idle_s)]
        await worker.bus.forget(set(deleted))
        logger.info("Deleted %d idle conversations", len(deleted))
        after = idle[-1]
