"""Statements get a connection, and the isolation that the routines need, however the server is set up."""

import asyncio
import uuid
from contextlib import asynccontextmanager

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from errandry.store import Database, IdempotencyKey, Unavailable, conversations, turns
from errandry.store.pool import POOL_SIZE
from tests.store.machine import NEW


@asynccontextmanager
async def opened(url):
    db = Database(url, fail_fast=True)
    try:
        yield db
    finally:
        await db.close()


def user_with_connections(store, count):
    name = f"user_{uuid.uuid4().hex}"
    with psycopg.connect(store.url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'secret' CONNECTION LIMIT {count}")
    return make_conninfo(store.url, user=name, password="secret")


async def test_with_no_connection_left_statements_wait_for_a_working_one(store):
    async with opened(user_with_connections(store, 1)) as db:
        statement = "SELECT to_json(pg_backend_pid()) FROM pg_sleep(0.005)"
        only = await db.value(statement)
        assert await asyncio.gather(*(db.value(statement) for _ in range(30))) == [only] * 30


async def test_spare_connections_are_closed_and_the_one_in_use_is_kept(store, monkeypatch):
    monkeypatch.setattr("errandry.store.pool.UNUSED_S", 0.05)
    async with opened(user_with_connections(store, -1)) as db:
        statement = "SELECT to_json(pg_backend_pid()) FROM pg_sleep(0.02)"
        assert len(set(await asyncio.gather(*(db.value(statement) for _ in range(4))))) > 1
        kept, ours = await db.value(statement), "SELECT json_agg(pid) FROM pg_stat_activity WHERE usename = user"
        while await db.value(ours) != [kept]:
            await asyncio.sleep(0.01)


async def test_with_no_connection_at_all_the_error_names_the_cause(store):
    async with opened(user_with_connections(store, 0)) as db:
        with pytest.raises(Unavailable, match="too many connections"):
            await db.value("SELECT to_json(true)")


@pytest.mark.parametrize("key", [None, IdempotencyKey(b"scope", b"body")])
async def test_requests_that_wait_for_one_conversation_hold_up_no_other(store, key):
    async with opened(store.url) as db:
        locked, free = [(await conversations.create(db, "default", NEW, None))["id"] for _ in range(2)]

        def send(conversation_id, key=None):
            return asyncio.create_task(turns.accept(db, "default", conversation_id, {"text": "Hello"}, 1000, key))

        with psycopg.connect(store.url) as rival:
            rival.execute("SELECT FROM conversations WHERE id = %s FOR UPDATE", [locked])
            if key:
                rival.execute("SELECT lock_idempotency_key(%s)", [key.scope])
            waiting = [send(locked, key) for _ in range(2 * POOL_SIZE)]
            assert (await send(free))["conversation_id"] == free
            assert not any(task.done() for task in waiting)
        assert len({each["turn_id"] for each in await asyncio.gather(*waiting)}) == (1 if key else len(waiting))


@pytest.mark.parametrize("level", ["serializable", r"repeatable\ read"])
async def test_changes_that_race_work_whatever_the_default_isolation(store, level):
    async with opened(make_conninfo(store.url, options=f"-c default_transaction_isolation={level}")) as db:
        created = await conversations.create(db, "default", NEW, None)
        sends = (turns.accept(db, "default", created["id"], {"text": "Hello"}, 1000, None) for _ in range(POOL_SIZE))
        assert len({each["turn_id"] for each in await asyncio.gather(*sends)}) == POOL_SIZE
