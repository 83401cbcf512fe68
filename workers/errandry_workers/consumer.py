"""Celery's consumer, made to lose Redis quietly and to notice promptly that it is back."""

import logging
import warnings
from typing import Any

from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer import Consumer as CeleryConsumer
from celery.worker.state import maybe_shutdown
from kombu.transport.redis import Channel

_RETRY_S = 0.5

logger = logging.getLogger(__name__)

# Kombu would put the bells of running tasks back when it loses Redis, fail to, and dump them in a temporary file.
Channel.do_restore = False
# At each loss, Celery recommends cancelling those tasks. They need only Postgres to finish.
warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)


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
