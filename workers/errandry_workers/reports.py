"""Task events for Flower, sent in batches."""

from typing import Any

from celery import bootsteps

_EVERY_S = 0.5
_MOST = 500


class BatchedReports(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery publishes a task's three events one by one, which costs as much CPU as the rest of its delivery."""

    requires = ("celery.worker.consumer.events:Events",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        dispatcher = consumer.event_dispatcher
        dispatcher.on_send_buffered, dispatcher.buffer_limit = None, _MOST
        self._timer = consumer.timer.call_repeatedly(_EVERY_S, dispatcher.flush)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        if consumer.event_dispatcher:
            consumer.event_dispatcher.flush()

    def shutdown(self, consumer: Any) -> None:
        self.stop(consumer)
