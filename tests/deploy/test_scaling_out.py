"""Processes that come and go, and the one schema that they share."""

import os
import subprocess

import psycopg
import pytest

from errandry.errors import ErrandryError
from errandry.runtime.roles import ROLES
from errandry.store import Database, schema
from errandry.store.schema import REVISIONS
from errandry_services.launcher.ports import free_port
from errandry_services.launcher.roles import errandry
from tests.support.stores import clean_environment
from tests.support.traffic import Traffic, echo
from tests.support.waiting import wait_until

LEAVE_BEHIND = "UPDATE errandry_revision SET version_num = '9999', oldest_served = '9999'"


def test_every_process_is_replaced_under_load_and_no_attempt_is_lost(new_stack):
    with new_stack(config="workers.llm_slots = 4") as stack:
        traffic = Traffic([stack.url], stack.key, stack.add_task(), users=6)
        rule = stack.model.on(traffic.word, echo(0.4))
        with traffic:
            traffic.wait_for_more(6)
            assert wait_until(lambda: rule.peak >= 4 and rule.peak, "the slots to fill") == 4
            added = {role: stack.start(role) for role in ("gateway", *ROLES)}
            stack.wait_ready()
            traffic.gateways.append(url := f"http://127.0.0.1:{added['gateway'].port}")
            wait_until(lambda: rule.peak == 6 and url in traffic.served, "the new processes to take their share")
            for role in added:
                stack[role].terminate()
            assert [stack[role].wait(60) for role in added] == [0] * len(added)
            traffic.wait_for_more(12)
        traffic.check(stack.database_url)
        assert rule.count == len(traffic.answered)
        listed = sorted(row["id"].split("-")[:2] for row in stack.sql("SELECT id FROM workers"))
        assert listed == [[role, str(added[role].pid)] for role in sorted(ROLES)]


def start(database_url, *arguments):
    env = clean_environment() | {
        "ERRANDRY_DATABASE_URL": database_url,
        "ERRANDRY_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
        "ERRANDRY_HOME": os.devnull,
    }
    return subprocess.Popen(errandry(*arguments), env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def ending(process):
    try:
        return process.communicate(timeout=120)[0], process.returncode
    finally:
        process.kill()


def test_migrations_that_start_together_all_succeed(databases):
    with databases.fresh(migrated=False) as url, psycopg.connect(url, autocommit=True) as connection:
        # An unfinished table of the same name holds them up, in mid-migration, until all have arrived.
        with psycopg.connect(url) as obstacle:
            obstacle.execute("CREATE TABLE jobs ()")
            runs = [start(url, "migrate") for _ in range(3)]
            assert all(run.stdout.readline().startswith("Waiting. Another") for run in runs)
            obstacle.rollback()
        for said, code in map(ending, runs):
            assert (said.splitlines()[-1], code) == (f"The database is at revision {REVISIONS[-1]}.", 0)
        assert connection.execute("SELECT name FROM tenants").fetchall() == [("default",)]


@pytest.mark.parametrize(
    ("change", "commands", "fix"),
    [
        (LEAVE_BEHIND, ["gateway", "worker", "migrate"], "Upgrade Errandry"),
        ("DROP TABLE errandry_revision", ["gateway", "worker"], "Run `errandry migrate`"),
    ],
)
def test_a_process_refuses_a_schema_that_it_cannot_use(database_url, change, commands, fix):
    with psycopg.connect(database_url) as connection:
        connection.execute(change)
    arguments = {"gateway": ["--port", str(free_port())], "worker": ["parser"], "migrate": []}
    for said, code in [ending(run) for run in [start(database_url, name, *arguments[name]) for name in commands]]:
        assert (code, fix in said, "Traceback" in said) == (1, True, False), said


async def test_a_later_release_refuses_todays_schema(database_url, monkeypatch):
    monkeypatch.setattr(schema, "REVISIONS", [*REVISIONS, "9999"])
    db = Database(database_url)
    with pytest.raises(ErrandryError, match=f"at revision {REVISIONS[-1]}, not 9999. Run `errandry migrate`"):
        await schema.check_schema(db)
    await db.close()
