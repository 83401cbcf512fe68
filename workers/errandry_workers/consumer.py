"""Changes to Celery's consumer for which it has no setting: lose Redis quietly, reconnect promptly, batch events.

They rely on parts of Celery and kombu that are not documented as hooks, and no other module does. So pyproject.toml
holds both to one minor version, and tests/workers/test_consumer.py fails if one of these parts changes.
"""

import logging
import math
import warnings
from typing import Any

from celery import bootsteps
from celery.events.dispatcher import EventDispatcher
from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer import Consumer as CeleryConsumer
from celery.worker.state import maybe_shutdown

_RETRY_S = 0.5
_BATCH_S = 0.5

logger = logging.getLogger(__name__)

# At each loss of Redis, Celery recommends cancelling the running tasks. They need only Postgres to finish.
warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)


class Consumer(CeleryConsumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Reconnects at a fixed interval and warns once. Celery's pauses grow to 30 s, with an error after each."""
        failed = False

        def report(error: Exception, _: float) -> None:
            nonlocal failed
            if not failed:
                logger.warning("Redis does not answer (%s); no work is taken until it does", type(error).__name__)
            failed = True

        return conn.ensure_connection(report, interval_start=_RETRY_S, interval_step=0, callback=maybe_shutdown)


class Dispatcher(EventDispatcher):  # type: ignore[misc]
    def send(self, *arguments: Any, **fields: Any) -> Any:
        """Celery retries a heartbeat until Redis is back, and meanwhile its consumer can neither warn nor stop."""
        return super().send(*arguments, **fields | {"retry": False})


class NoRequeue(bootsteps.StartStopStep):  # type: ignore[misc]
    """When it loses Redis, kombu would try to requeue the messages of running tasks, and then dump them in a file."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        consumer.task_consumer.channel.do_restore = False


class BatchedReports(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery sends Flower a task's three events one by one, which costs as much CPU as the rest of its delivery."""

    requires = ("celery.worker.consumer.events:Events",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        dispatcher = consumer.event_dispatcher
        # Only the timer sends a batch, so the event loop can add to one without waiting for Redis.
        dispatcher.on_send_buffered, dispatcher.buffer_limit = None, math.inf
        self._timer = consumer.timer.call_repeatedly(_BATCH_S, dispatcher.flush)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        if consumer.event_dispatcher:
            consumer.event_dispatcher.flush()

    def shutdown(self, consumer: Any) -> None:
        self.stop(consumer)


def send_event(consumer: Any, kind: str, **fields: Any) -> None:
    """Adds an event to the next batch. Celery's own `Task.send_event` would send it alone, and wait for Redis."""
    if dispatcher := consumer.event_dispatcher:
        dispatcher.send(kind, **fields)
