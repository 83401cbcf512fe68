"""Flower's web application, set up for Errandry.

Flower documents only its command line, which cannot list a queue that has no worker, ask a late worker for its details,
say whose a task is, or put every page behind the password. So this module, and no other, uses Flower's classes.
pyproject.toml holds Flower to one minor version, and tests/services/cli/test_flower.py and
tests/runtime/test_telemetry.py fail if one of those classes changes.
"""

import copy
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from flower.app import Flower
from flower.options import options
from flower.urls import settings
from flower.views import BaseHandler
from flower.views.tasks import TASK_COLUMNS, TasksDataTable
from tornado.ioloop import PeriodicCallback

from errandry.bus import Bus
from errandry.formats.jsontext import Json
from errandry.runtime.roles import ROLES
from errandry_services.cli.flower_password import require_password
from errandry_services.launcher.roles import FLOWER_USER
from errandry_workers.reports import DESCRIBED

_SILENT_S = 10


class _Queues:
    """Flower's own reader of queue lengths would ask only the first sentinel, and only database 0 of a Unix socket."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def queues(self, names: list[str]) -> list[Json]:
        return [{"name": name, "messages": await self._bus.queue_length(name)} for name in names]


def make_flower(celery: Any, redis_url: str, host: str, port: int, password: str) -> Any:
    options.address, options.port = host, port
    options.basic_auth = [f"{FLOWER_USER}:{password}"]
    options.read_only = True  # Turns are cancelled and retried through the API, so that Postgres records it.
    options.enable_events = False  # Workers already send events.
    options.max_tasks = 10_000
    options.purge_offline_workers = 300
    options.tasks_columns = "name,state,args,kwargs,result,received,runtime"
    TASK_COLUMNS.update(args="Tenant / task", kwargs="Turn", result="Outcome")
    TasksDataTable.format_task = lambda _, entry: (entry[0], _table_row(entry[1]))
    # Flower would list only the queues that have a worker, hiding just the one that is filling up.
    BaseHandler.get_active_queue_names = lambda _: list(ROLES)
    queues = _Queues(Bus(redis_url))
    BaseHandler.get_broker = lambda _: queues
    flower = Flower(capp=celery, options=options, **settings)
    require_password(flower, FLOWER_USER, password)

    def inspect_newcomers() -> None:
        """Flower inspects workers only at start-up, with a timeout of one second that a busy worker may miss."""
        wanted = set(flower.inspector.methods_to_inspect(None))
        for name, worker in list(flower.events.state.workers.items()):
            if worker.alive and not wanted.issubset(flower.workers.get(name, ())):
                flower.update_workers(name)

    PeriodicCallback(inspect_newcomers, 2000).start()
    state = flower.events.state
    state.event = partial(_take_event, state, state.event)
    PeriodicCallback(partial(correct_endings, state), 2000).start()
    return flower


def _table_row(task: Any) -> Any:
    """Flower's table cuts a long cell short, so the description is spread over two."""
    row, about = copy.copy(task), getattr(task, "about", {})
    row.args = " / ".join(about[name] for name in ("tenant", "task", "tool", "job") if name in about)
    row.kwargs = about.get("turn") or (task.args or "").strip("(',)")
    row.result = re.sub(r"^\w*\(?'(.*)'\)?$", r"\1", task.exception or task.result or "")
    return row


def _take_event(state: Any, as_usual: Callable[[Json], None], event: Json) -> None:
    """A task's description becomes its `kwargs`, which Flower can search by name."""
    if event["type"] != DESCRIBED:
        as_usual(event)
    elif task := state.tasks.get(event["uuid"]):
        task.about, task.kwargs = event["about"], repr(event["about"])
        state.search_engine.upsert(task)


def correct_endings(state: Any) -> None:
    """Records the two endings that a task cannot report itself."""
    tasks, heard_since = list(state.tasks.values()), time.time() - _SILENT_S
    rejected = {task.kwargs: task for task in tasks if task.name == "parser" and task.state in ("FAILURE", "RETRY")}
    for task in tasks:
        if task.state in ("RECEIVED", "STARTED") and max(task.worker.heartbeats, default=0) < heard_since:
            # If the worker was only cut off, the task's own ending replaces this one.
            task.state, task.result = "LOST", "its worker went silent"
        elif task.name == "llm" and task.state == "SUCCESS" and hasattr(task, "about") and task.kwargs in rejected:
            task.state, task.exception = rejected[task.kwargs].state, rejected[task.kwargs].exception
        else:
            continue
        state.search_engine.upsert(task)
