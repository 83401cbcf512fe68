"""The store on real Postgres, with no gateway or worker."""

import asyncio
from types import SimpleNamespace

import pytest

from errandry.settings import Settings
from errandry.store import Database, catalog
from errandry.tasks.inheritance import Resolved, Source
from errandry.tasks.stored import task_rows

pytest.register_assert_rewrite("tests.store.invariants", "tests.store.machine")

from tests.store.machine import TASK, TOOLS  # noqa: E402


@pytest.fixture(scope="module")
def store(databases):
    """Has `db`, its `url`, `run` for its coroutines, its `wakeups`, and the events and ids that it has `published`."""
    published, wakeups = [], []

    def publish(events, sent):
        published.extend([*events, *(wakeup["id"] for wakeup in sent)])
        wakeups.extend(sent)

    bus = SimpleNamespace(publish=publish)
    with databases.fresh() as url, asyncio.Runner() as runner:
        db, run = Database(url, bus), runner.run
        try:
            no_relatives = run(catalog.relatives(db, "default", [], []))
            run(catalog.save_tasks(db, "default", task_rows([Resolved(TASK, Source("", TASK.document))]), no_relatives))
            run(catalog.save_tools(db, Settings(), list(TOOLS.values()), complete=True))
            yield SimpleNamespace(db=db, url=url, run=run, published=published, wakeups=wakeups)
        finally:
            run(db.close())
