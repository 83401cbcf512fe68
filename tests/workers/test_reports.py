"""How a task ends in Flower where no running system shows it quickly."""

import gc
import time
import weakref

import pytest
from celery import Celery
from celery.app.trace import build_tracer
from flower.events import EventsState

from errandry_services.cli import flower_app
from errandry_workers import reports
from errandry_workers.worker import WorkFailed


def test_an_unexpected_error_is_shown_without_its_message():
    def work():
        raise ValueError("what the user wrote")

    with pytest.raises(WorkFailed, match=r"^internal_error$") as raised:
        reports.run("id", print, work)
    assert raised.value.__context__ is None


@pytest.mark.parametrize("ending", [reports.will_retry, reports.failed])
def test_a_task_that_does_not_succeed_is_freed_without_the_garbage_collector(ending):
    app = Celery(set_as_current=False)

    @app.task(throws=(WorkFailed,), ignore_result=True, shared=False)
    def wakeup():
        return reports.run("id", lambda *_, **__: None, lambda: ending("model_busy"))

    trace = build_tracer(wakeup.name, wakeup, app=app)  # What a worker's thread calls.
    gc.disable()
    try:
        copy_of_exception = weakref.ref(trace("id", (), {}, {"id": "id"}).retval)
        assert copy_of_exception() is None
    finally:
        gc.enable()


def test_the_task_of_a_silent_worker_is_lost_until_it_ends():
    state = EventsState()

    def receive(kind, worker, ago_s):
        at = time.time() - ago_s
        state.event(
            {"type": kind, "uuid": worker, "hostname": worker, "timestamp": at, "local_received": at, "clock": 1}
        )

    receive("task-started", "silent", 60)
    receive("task-started", "busy", 0)
    flower_app.correct_endings(state)
    assert {name: task.state for name, task in state.tasks.items()} == {"silent": "LOST", "busy": "STARTED"}
    receive("task-succeeded", "silent", 0)
    assert state.tasks["silent"].state == "SUCCESS"
