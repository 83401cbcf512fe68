"""The cap on concurrent calls to one model. Postgres counts the permits, so the cap holds across workers."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from errandry.conversation.calls import ModelError
from errandry.store import attempts
from errandry_workers.llm.attempt import RunningAttempt
from errandry_workers.worker import Worker

_POLL_S = 0.05
_REPORT_AFTER_S = 1
_TIMEOUT_S = 30
"""After this long a turn gives up its slot, so that turns for other models are not blocked."""


class Permits:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._lines: defaultdict[tuple[str, ...], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def take(self, attempt: RunningAttempt, model: str, cap: int) -> None:
        """Waits for a permit, which lasts as long as the attempt's claim."""
        detail = f"The model {model!r} is at its cap of {cap} concurrent calls (max_concurrent_calls)."
        taking = asyncio.create_task(self._wait_in_line(attempt, model, cap))
        try:
            await asyncio.wait([taking], timeout=_REPORT_AFTER_S)
            if not taking.done() and not attempt.turn["notes"].get("waits"):
                soon = (datetime.now(UTC) + timedelta(seconds=_POLL_S)).isoformat()
                waiting = {"type": "turn.waiting", "reason": "model_at_capacity", "detail": detail, "retry_at": soon}
                await attempt.checkpoint(None, [waiting])
            await asyncio.wait([taking], timeout=_TIMEOUT_S)
            if not taking.done():
                raise ModelError("unavailable", "model_at_capacity", detail)
            taking.result()
        finally:
            taking.cancel()

    async def _wait_in_line(self, attempt: RunningAttempt, model: str, cap: int) -> None:
        """Queues per tenant, then per model, so that tenants alternate. Only the first in line polls Postgres."""
        worker, claim = self._worker, attempt.claim
        async with self._lines[model, attempt.turn["tenant"]], self._lines[(model,)]:
            while not await worker.retry(
                lambda: attempts.take_permit(worker.db, claim.subject, claim.number, model, cap)
            ):
                await asyncio.sleep(_POLL_S)
