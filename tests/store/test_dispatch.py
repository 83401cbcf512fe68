"""Which of a tenant's waiting jobs get a wakeup."""

import uuid

import pytest
import redis

from errandry.bus import Bus, wakeups
from errandry.conversation.retries import RetryDecision
from errandry.store import attempts, catalog, jobs, turns
from errandry.tasks.inheritance import Resolved, Source
from errandry.tasks.loading import parse_task
from errandry.tasks.stored import task_rows
from tests.store.machine import LEASE_S, NEW, TASK, WORK

ON_OTHER_MODEL = parse_task(TASK.document | {"name_for_system": "other", "model": "other"})


class Tenant:
    def __init__(self, store, concurrent_turns=None):
        self.db, self.run, self.name = store.db, store.run, uuid.uuid4().hex
        self.sql("INSERT INTO tenants (name, concurrent_turns) VALUES (%(tenant)s, %(cap)s)", cap=concurrent_turns)

    def sql(self, statement, **values):
        self.run(self.db.value(f"{statement} RETURNING 1", tenant=self.name, **values))

    def push(self, count=1, task=TASK):
        new = NEW | {"task": task.name_for_system, "task_version": task.version}
        pushes = (turns.push(self.db, self.name, new, {"text": "Hello"}, 1000, None) for _ in range(count))
        return [self.run(push)["turn_id"] for push in pushes]

    def notified(self):
        statement = """SELECT to_json(ARRAY(
            SELECT subject FROM jobs WHERE tenant = %(tenant)s AND stage = 'notified' ORDER BY subject))"""
        return self.run(self.db.value(statement, tenant=self.name))

    def claim(self, turn_id):
        return self.run(attempts.claim(self.db, turn_id, LEASE_S, 8, {}))["claim"]

    def fail(self, turn_id, action="wait", code="model_unreachable", delay_s=60):
        decision = RetryDecision(action, code, "Detail.", delay_s)
        self.run(attempts.end(self.db, turn_id, self.claim(turn_id), WORK, decision))

    def end_backoffs(self):
        self.sql("UPDATE jobs SET due_at = '2000-01-01' WHERE tenant = %(tenant)s AND stage = 'waiting'")
        self.run(jobs.notify_waiting(self.db, self.name))


@pytest.fixture(scope="module", autouse=True)
def other_task(store):
    resolved = Resolved(ON_OTHER_MODEL, Source("", ON_OTHER_MODEL.document))
    no_relatives = store.run(catalog.relatives(store.db, "default", [], []))
    store.run(catalog.save_tasks(store.db, "default", task_rows([resolved]), no_relatives))


@pytest.fixture
def start_workers(store):
    store.run(store.db.value("DELETE FROM jobs RETURNING 1"))

    def start(*slots):
        for number, count in enumerate(slots):
            store.run(jobs.heartbeat(store.db, str(number), "llm", count, 0, LEASE_S, {}))

    yield start
    store.run(store.db.value("DELETE FROM workers RETURNING 1"))


@pytest.mark.parametrize(("slots", "count"), [((), 4), ((8,), 4), ((32,), 8), ((256,), 16), ((256, 256), 32)])
def test_a_backlog_has_a_few_wakeups_for_each_worker(store, start_workers, slots, count):
    start_workers(*slots)
    tenant = Tenant(store)
    backlog = tenant.push(count + 2)
    assert tenant.notified() == backlog[:count]
    tenant.claim(backlog[0])
    assert tenant.notified() == backlog[1 : count + 1]


def test_busy_tenants_share_the_workers_wakeups(store, start_workers):
    start_workers(256)
    first, second = Tenant(store), Tenant(store)
    backlog = first.push(26)
    second.push(10)
    for turn_id in backlog[:10]:
        first.claim(turn_id)
    assert (len(first.notified()), len(second.notified())) == (8, 8)


def test_a_backlog_on_one_model_holds_up_no_turn_on_another(store):
    tenant = Tenant(store)
    backlog = tenant.push(6)
    other = tenant.push(task=ON_OTHER_MODEL)
    assert tenant.notified() == backlog[:4] + other


def test_retries_hold_up_no_new_turn_and_leave_it_slots(store, start_workers):
    start_workers(8)
    tenant = Tenant(store)
    for turn_id in tenant.push(12):
        tenant.fail(turn_id)
    tenant.end_backoffs()
    claimed = 0
    while notified := tenant.notified():
        tenant.claim(notified[0])
        claimed += 1
    assert claimed == 6
    assert tenant.push() == tenant.notified()


def test_under_a_cap_the_queues_share_the_room(store):
    tenant = Tenant(store, concurrent_turns=1)
    tenant.push(30)
    others, started = tenant.push(30, ON_OTHER_MODEL), []
    for _ in range(30):
        [turn_id] = tenant.notified()
        started.append(turn_id)
        tenant.fail(turn_id, "fail")
    assert {turn_id in others for turn_id in started[1:]} == {True, False}


def test_a_turn_that_goes_on_at_once_keeps_its_place(store):
    tenant = Tenant(store, concurrent_turns=1)
    first, *_ = tenant.push(3)
    tenant.fail(first, "again", delay_s=0)
    assert tenant.notified() == [first]


@pytest.mark.parametrize("is_killed", [True, False])
def test_the_turn_of_a_worker_that_stopped_goes_to_the_front_of_the_queue(store, is_killed):
    tenant = Tenant(store)
    first, *_ = tenant.push(6)
    if is_killed:
        claim = tenant.claim(first)
        tenant.sql("UPDATE jobs SET due_at = now() WHERE subject = %(id)s", id=first)
        assert store.run(jobs.reclaim(store.db, first, "llm", claim, None))
    else:
        tenant.fail(first, "again", "worker_stopping", 0)
    assert store.wakeups[-1] == {"role": "llm", "id": first, "first": True}


def test_upkeep_notifies_the_tenants_that_have_no_wakeup_in_one_statement(store):
    busy, *stalled = [Tenant(store) for _ in range(3)]
    busy.push(6)
    due = []
    for tenant in stalled:
        due += tenant.push()
        tenant.sql("UPDATE jobs SET stage = 'waiting', due_at = now() WHERE tenant = %(tenant)s")
    waiting = store.run(jobs.find_overdue(store.db, LEASE_S))["waiting"]
    assert busy.name not in waiting
    store.wakeups.clear()
    store.run(jobs.notify_waiting(store.db, *waiting))
    assert [turn_id for tenant in stalled for turn_id in tenant.notified()] == due
    assert set(due) <= {wakeup["id"] for wakeup in store.wakeups}


async def test_a_first_wakeup_is_taken_before_those_that_are_queued(redis_url):
    bus = Bus(redis_url)
    bus.publish([], [{"role": "llm", "id": name, "first": name == "resumed"} for name in ("one", "two", "resumed")])
    await bus.close()
    with redis.Redis.from_url(redis_url) as client:
        assert [wakeups.subject(message) for message in client.rpop("llm", 3)] == ["resumed", "one", "two"]
