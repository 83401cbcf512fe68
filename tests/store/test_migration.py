"""`migrate` on databases that are in use, shared, or of another release."""

import asyncio
import queue
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Database, connections, migration, schema
from errandry.store.migration import migrate
from errandry.store.schema import REVISIONS
from errandry_services.launcher.ports import free_port
from tests.support.waiting import WAIT_TIMEOUT_S, eventually

HEAD = REVISIONS[-1]
LATER = "CREATE FUNCTION later(_old int DEFAULT 0{}) RETURNS json LANGUAGE plpgsql AS 'BEGIN RETURN to_json(true); END'"


@pytest.fixture
def sql(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        yield connection.execute


def test_a_database_that_is_not_in_utf8_is_refused_by_name(postgres, sql):
    sql("CREATE DATABASE western ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(ErrandryError, match=r"is in LATIN1.*ENCODING 'UTF8'"):
        migrate(postgres.url("western"))


@pytest.mark.parametrize("theirs", ["0001", "ae1027a6acf"])
def test_another_programs_revision_is_left_alone(databases, theirs):
    with databases.fresh(migrated=False) as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE alembic_version AS SELECT '{theirs}' AS version_num")
        assert [migrate(url), migrate(url)] == [HEAD, HEAD]
        assert connection.execute("TABLE alembic_version").fetchall() == [(theirs,)]


def test_a_later_schema_that_still_serves_this_release_is_left_as_it_is(database_url, sql):
    sql("UPDATE errandry_revision SET version_num = '9999'; DROP FUNCTION advance")
    assert migrate(database_url) == "9999"
    assert sql("SELECT to_regproc('advance')").fetchone() == (None,)


def test_a_migration_lets_others_pass_while_it_waits_for_a_table(database_url, sql, monkeypatch):
    monkeypatch.setattr(
        migration.command,
        "upgrade",
        lambda config, _: config.attributes["connection"].exec_driver_sql("ALTER TABLE turns ADD mood text"),
    )
    reports = queue.Queue()
    with ThreadPoolExecutor() as threads:
        with psycopg.connect(database_url) as dump:
            dump.execute("TABLE turns")
            run = threads.submit(migrate, database_url, reports.put)
            assert "holds a table" in reports.get(timeout=WAIT_TIMEOUT_S)
            assert len(sql("DELETE FROM turns RETURNING id").fetchall()) == 0
            assert not run.done()
        assert run.result() == HEAD
    assert sql("SELECT mood FROM turns").fetchall() == []


def test_a_migration_does_not_run_under_workers_that_it_would_break(database_url, sql, monkeypatch):
    monkeypatch.setattr(schema, "OLDEST_SERVED", "9999")
    monkeypatch.setattr(migration, "PATIENCE_S", 0)
    sql("INSERT INTO workers (id, role, slots, busy, alive_until) VALUES ('old', 'llm', 1, 0, 'infinity')")
    with pytest.raises(ErrandryError, match=r"Nothing was changed\. Workers are running"):
        migrate(database_url)
    sql("UPDATE workers SET alive_until = now()")
    assert migrate(database_url) == HEAD


def test_an_index_whose_build_was_cut_short_is_built_again(database_url, sql, monkeypatch):
    monkeypatch.setattr(migration, "_indexes", lambda: {"by_role": "ON workers (role)"})
    sql("INSERT INTO workers (id, role, slots, busy, alive_until) SELECT generate_series(1, 2), 'llm', 1, 0, now()")
    with pytest.raises(psycopg.errors.UniqueViolation):
        sql("CREATE UNIQUE INDEX CONCURRENTLY by_role ON workers (role)")
    migrate(database_url)
    assert sql("SELECT indisvalid, indisunique FROM pg_index WHERE indexrelid = 'by_role'::regclass").fetchone() == (
        True,
        False,
    )


async def test_a_process_stops_once_the_database_no_longer_serves_it(database_url, sql, monkeypatch, caplog):
    monkeypatch.setattr(connections, "_SCHEMA_EVERY_S", 0.01)
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, stopped.set)
    try:
        async with connections.connect(
            Settings(database_url=database_url, redis_url=f"redis://127.0.0.1:{free_port()}")
        ):
            sql("UPDATE errandry_revision SET version_num = '9999', oldest_served = '9999'")
            await asyncio.wait_for(stopped.wait(), WAIT_TIMEOUT_S)
    finally:
        loop.remove_signal_handler(signal.SIGTERM)
    assert "no longer serves this release" in caplog.text


@pytest.mark.parametrize(
    "change",
    ["DROP FUNCTION later; " + LATER.format(", _new int DEFAULT 0"), "ALTER TABLE tenants ADD mood text"],
    ids=["a new parameter", "a new column"],
)
async def test_a_statement_that_a_migration_overtakes_succeeds(database_url, sql, change):
    sql(LATER.format(""))
    sql("""CREATE FUNCTION held() RETURNS json LANGUAGE plpgsql AS $$
        DECLARE t tenants := json_populate_record(NULL::tenants, '{}');
        BEGIN PERFORM pg_advisory_xact_lock(1); PERFORM FROM tenants WHERE tenants <> t; RETURN NULL; END $$""")
    sql("SELECT pg_advisory_lock(1)")
    db = Database(database_url)
    try:
        statement = asyncio.create_task(db.value("SELECT coalesce(held(), later())"))
        await eventually(lambda: sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted").fetchone())
        sql(change)
        sql("SELECT pg_advisory_unlock(1)")
        assert await statement is True
    finally:
        await db.close()
