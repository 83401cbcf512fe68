"""One change to many rows costs in proportion to them, and publishes a bounded number of events."""

import psycopg
import pytest

from errandry.store import attempts, conversations, turns
from tests.store.machine import LEASE_S, NEW

QUEUED = 600
COUNTER_WRITES = "SELECT n_tup_ins + n_tup_upd FROM pg_stat_xact_user_tables WHERE relname = 'counters'"
COUNTS = """SELECT backlog('default'), (SELECT coalesce(sum(count), 0) FROM counters WHERE name = 'turns_cancelled'),
    (SELECT coalesce(sum(count), 0) FROM counters WHERE name = 'turn_seconds')"""


@pytest.mark.parametrize(
    ("change", "new_turns"),
    [
        ("""accept_message('default', %s, '{"text": "Stop", "if_busy": "interrupt"}', 9999)""", 1),
        ("""update_conversation('default', %s, '{"paused": true}', NULL)""", 0),
    ],
)
def test_a_long_queue_is_cancelled_in_order_and_counted_once(store, change, new_turns):
    conversation = store.run(conversations.create(store.db, "default", NEW, None))["id"]
    running = store.run(turns.accept(store.db, "default", conversation, {"text": "Hello"}, 9999, None))["turn_id"]
    store.run(attempts.claim(store.db, running, LEASE_S, 8, {}))
    with psycopg.connect(store.url) as connection:
        append = """SELECT append_message('default', %s, '{"text": "More"}', 9999)::text FROM generate_series(1, %s)"""
        queued = [turn_id for (turn_id,) in connection.execute(append, [conversation, QUEUED])]
    with psycopg.connect(store.url) as connection:
        backlog, cancelled, timed = connection.execute(COUNTS).fetchone()
        [effects] = connection.execute(f"SELECT {change}", [conversation]).fetchone()
        assert connection.execute(COUNTER_WRITES).fetchone()[0] < 20
        counts = connection.execute(COUNTS).fetchone()
        stored = "SELECT data FROM events WHERE conversation_id = %s AND sequence > 1 ORDER BY sequence"
        events = [event for (event,) in connection.execute(stored, [conversation])]
    assert counts == (backlog - QUEUED + new_turns, cancelled + QUEUED + 1, timed + QUEUED + 1)
    assert [event["turn_id"] for event in events if event["type"] == "turn.cancelled"] == [running, *queued]
    assert effects["events"] == [*events[:500], events[-1]]


def test_the_files_of_a_deleted_conversation_are_counted_once(store):
    conversation = store.run(conversations.create(store.db, "default", NEW, None))["id"]
    held = "SELECT sum(count) FROM counters WHERE name = 'file_bytes' AND label = 'default'"
    with psycopg.connect(store.url) as connection:
        add = """INSERT INTO files (tenant, conversation_id, name, media_type, status, size)
            SELECT 'default', %s, 'a.txt', 'text/plain', 'uploaded', 10 FROM generate_series(1, 100)"""
        connection.execute(add, [conversation])
        assert connection.execute(held).fetchone() == (1000,)
    with psycopg.connect(store.url) as connection:
        connection.execute("""SELECT delete_conversation('default', %s, '{"cause": "user"}')""", [conversation])
        assert connection.execute(COUNTER_WRITES).fetchone()[0] <= 2
        assert connection.execute(held).fetchone() == (0,)
