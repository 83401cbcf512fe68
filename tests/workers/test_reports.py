"""How a task ends in Flower where no running system shows it quickly."""

import time

import pytest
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
