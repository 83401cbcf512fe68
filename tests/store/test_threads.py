"""Histories that chance seldom finds. Each step is also compared with the rules of order."""

import pytest

from errandry.store import attempts, conversations, turns
from tests.store.machine import Store


@pytest.fixture
def thread(store):
    """A conversation whose first turn is queued."""
    return Store(store, set())


def reply(thread, tool=None, failure=None, steps=3):
    thread.work([(0, failure, tool, "succeeded")] * steps)


def history(thread):
    return [row["status"] or row["role"] for row in thread.snapshot(thread.model.id)["messages"]]


def value(thread, column, table):
    return thread.run(thread.db.value(f"SELECT to_json({column}) FROM {table} = %(id)s", id=thread.model.id))


@pytest.mark.parametrize(("approve", "outcome"), [(True, "succeeded"), (False, "denied")])
def test_a_decision_does_not_wait_for_news_that_has_not_started(thread, approve, outcome):
    reply(thread, "pay")
    thread.send("event", debounce=True)
    thread.decide(0, [(approve, False)], remember=False)
    thread.finish()
    assert history(thread) == ["user", "assistant", outcome, "assistant", "event", "assistant"]


def test_an_edit_reaches_every_message_of_a_detached_call(thread):
    reply(thread, "book")
    thread.decide(0, [(True, True)], remember=False)
    thread.finish()
    calls = [row["arguments"] for row in thread.snapshot(thread.model.id)["messages"] if row["call"]]
    assert calls == [{"call": 0, "edited": True}] * 3


def test_a_retry_can_answer_what_a_cancelled_turn_had_taken_in(thread):
    reply(thread, failure="fail", steps=2)
    thread.send()
    thread.send("agent")
    reply(thread, steps=1)
    thread.cancel(0)
    thread.retry(0)
    thread.finish()
    assert history(thread) == ["user", "user", "agent", "assistant"]


def test_a_message_during_a_pause_interrupts_no_follow_up(thread):
    reply(thread, "pay")
    thread.pause(True)
    thread.decide(0, [(False, False)], remember=False)
    thread.send(if_busy="interrupt")
    thread.finish()
    assert history(thread) == ["user", "assistant", "denied", "user", "assistant"]


def test_the_retry_of_a_burst_that_never_started_reads_all_of_it(thread):
    reply(thread)
    for _ in range(3):
        thread.send(debounce=True)
    burst, db = thread.model.head, thread.db
    thread.end_debounce(burst)
    thread.sql("INSERT INTO usage VALUES (%(id)s, today(), 'note', 'model', 1, 1, 1)", thread.tenant)
    thread.sql("UPDATE tenants SET tokens_per_day = 1 WHERE name = %(id)s", thread.tenant)
    assert thread.run(thread.ask_for(burst))["error"] == "token_budget_spent"
    thread.sql("UPDATE tenants SET tokens_per_day = NULL WHERE name = %(id)s", thread.tenant)
    retry = thread.run(turns.retry(db, thread.tenant, burst.id, 10, None))["turn_id"]
    claimed = thread.run(attempts.claim(db, retry, 60, 8, {"default": 4096}))
    assert [row["role"] for row in claimed["history"]] == ["user", "assistant", "user", "user", "user"]


def test_a_burst_that_has_waited_its_longest_keeps_its_place_in_the_tenants_queue(thread):
    reply(thread)
    thread.send(debounce=True)
    thread.sql("UPDATE turns SET created_at = now() - interval '1 hour' WHERE id = %(id)s", thread.model.head.id)
    thread.end_debounce(thread.model.head)
    ready_at = value(thread, "ready_at", "jobs WHERE conversation_id")
    thread.send(debounce=True)
    assert value(thread, "ready_at", "jobs WHERE conversation_id") == ready_at


@pytest.mark.parametrize(("ids", "kept"), [(["ana"], True), (["ana", "bo"], False), (["ana", None, "bo"], False)])
def test_remembered_consent_does_not_pass_to_another_user(thread, ids, kept):
    reply(thread, "pay")
    thread.decide(0, [(True, False)], remember=True)
    for user_id in ids:
        changes = {"user": {"id": user_id}}
        thread.run(conversations.update(thread.db, thread.tenant, thread.model.id, changes, None, None))
    assert ("pay" in value(thread, "trusted_tools", "conversations WHERE id")) == kept
