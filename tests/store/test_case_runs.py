"""What becomes of a run of cases when workers are lost, and when turns wait."""

from functools import partial

import pytest

from errandry.evaluation.saved import from_text
from errandry.settings import Settings
from errandry.store import case_runs, cases, jobs, retention
from errandry.store.connections import Connections
from errandry_workers.llm.spare_slots import SpareSlots, Step
from errandry_workers.worker import Worker
from tests.store.machine import TASK
from tests.support.routes import CASE


@pytest.fixture
def run(store):
    db, version = store.db, {"version": TASK.version}
    case_id = store.run(cases.add(db, "default", "any", from_text(CASE)._asdict(), None, None))
    run_id = store.run(case_runs.start(db, "default", "any", version, True, [], None, None))
    yield run_id
    store.run(cases.delete(db, "default", case_id))


def lose_a_worker(store, run):
    """Returns what it had claimed."""
    store.run(store.db.value("UPDATE jobs SET due_at = now() WHERE subject = %(run)s RETURNING 1", run=run))
    store.run(jobs.notify_waiting(store.db, "default"))
    claimed = store.run(case_runs.claim(store.db, run, lease_s=0))
    assert store.run(jobs.reclaim(store.db, run, "llm", claimed["claim"], None))
    return claimed


def test_a_lost_workers_case_is_run_again_until_six_are_lost_and_the_run_goes_after_30_days(store, run):
    db, first = store.db, lose_a_worker(store, run)
    store.run(case_runs.finish(db, run, first, True, {}))
    waiting = store.run(case_runs.read(db, "default", run))
    assert (waiting["status"], waiting["passed"], waiting["error"]["code"]) == ("running", 0, "worker_lost")
    assert {lose_a_worker(store, run)["number"] for _ in range(5)} == {first["number"]}
    assert store.run(case_runs.read(db, "default", run))["status"] == "failed"

    store.run(db.value("UPDATE case_runs SET ended_at = now() - interval '31 days' RETURNING 1"))
    store.run(retention.delete_expired(db))
    assert store.run(db.value("SELECT count(*) FROM case_runs")) == 0


class CutOff(Step):
    async def work(self):
        await self.worker.db.value("SELECT pg_terminate_backend(pg_backend_pid())")

    async def finish(self, result):
        pytest.fail(f"It ended with {result!r}")

    fail = finish


def test_a_step_that_postgres_fails_is_put_off_and_costs_no_try(store, run):
    db = store.db
    worker = Worker(Connections(Settings(), db, None), "llm", "llm@test", 4)
    store.run(SpareSlots(worker).run(run, partial(case_runs.claim, db, run, 60), partial(CutOff, worker)))
    job = store.run(db.value("SELECT to_json(j) FROM jobs j WHERE subject = %(run)s", run=run))
    assert (job["stage"], job["failures"]) == ("waiting", 0)
    store.run(case_runs.cancel(db, "default", run, None))


def test_a_case_gets_no_wakeup_while_a_turn_is_due(store, run):
    db = store.db
    store.run(jobs.put_off(db, run, "llm", store.run(case_runs.claim(db, run, 60))["claim"], 0))
    turn = "INSERT INTO jobs (tenant, role, subject) VALUES ('default', 'llm', gen_random_uuid()) RETURNING 1"
    store.run(db.value(turn))
    for is_woken in (False, True):
        store.wakeups.clear()
        store.run(jobs.notify_waiting(db, "default"))
        assert [wakeup["id"] == run for wakeup in store.wakeups] == [is_woken]
    store.run(case_runs.cancel(db, "default", run, None))
