"""Celery's consumer, made to notice promptly that Redis is back."""

import logging
from typing import Any

from celery.worker.consumer import Consumer as CeleryConsumer
from celery.worker.state import maybe_shutdown

_RETRY_S = 0.5

logger = logging.getLogger(__name__)


class Consumer(CeleryConsumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pauses grow to 30 s, which no setting changes, and it logs an error after each."""
        failed = False

        def report(error: Exception, _: float) -> None:
            nonlocal failed
            if not failed:
                logger.warning("Redis does not answer (%s); no work is taken until it does", type(error).__name__)
            failed = True

        return conn.ensure_connection(report, interval_start=_RETRY_S, interval_step=0, callback=maybe_shutdown)
