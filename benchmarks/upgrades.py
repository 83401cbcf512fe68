"""Upgrades under load. Run: python -m benchmarks.upgrades rolling|stop [--turns N]

`rolling` goes from this release to a made-up next one with no stop. `stop` goes from the first release to this one, and
needs the repository's history. Each exits with 1 unless every message was answered once, by one model call.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import psycopg

from errandry.runtime.roles import ROLES
from errandry.testing import ScriptedModel
from errandry_services.launcher.ports import listening
from errandry_services.launcher.roles import errandry
from tests.contract.dumps import stored_columns
from tests.support import releases
from tests.support.stack import Stack
from tests.support.stores import migrate, private_postgres
from tests.support.traffic import Traffic, echo
from tests.support.waiting import wait_until

USERS = 16
REPLY_S = 0.2

_FIRST_ROLES = ("llm", "parser", "tools", "upkeep")
# Each copy has its number in place of the first part of every id, and of the word that begins each message.
_COPY = """
    INSERT INTO {table} ({columns}) SELECT {columns} FROM (
        SELECT copy.* FROM {table} t, generate_series(1, %(copies)s) n,
        json_populate_record(NULL::{table}, regexp_replace(
            to_json(t)::text, '[0-9a-f]{{8}}(?=-[0-9a-f]{{4}}-)|' || %(word)s, lpad(to_hex(n), 8, '0'), 'g')::json) copy
    ) copies"""


@contextmanager
def talking(stack, task):
    traffic = Traffic([stack.url], stack.key, task, USERS)
    rule = stack.model.on(traffic.word, echo(REPLY_S))
    with traffic:
        traffic.wait_for_more(3 * USERS)
        yield traffic
        traffic.wait_for_more(3 * USERS)
    traffic.check(stack.database_url)
    if rule.count != len(traffic.answered):
        sys.exit(f"{len(traffic.answered)} messages took {rule.count} model calls.")


def fill(stack, task, turns):
    """Copies some real conversations until the database holds about this many turns."""
    with talking(stack, task) as traffic:
        pass
    copies = {"copies": math.ceil(turns / len(traffic.answered)), "word": traffic.word}
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        for table in ("conversations", "turns", "attempts", "messages", "events"):
            connection.execute(_COPY.format(table=table, columns=stored_columns(connection, table)), copies)
        connection.execute("VACUUM ANALYZE")
    [stored] = stack.sql("SELECT (SELECT count(*) FROM turns) AS turns, (SELECT count(*) FROM events) AS events")
    print(f"Stored: {stored['turns']:,} turns and {stored['events']:,} events")


@contextmanager
def period(periods, name):
    began = time.monotonic()
    yield
    periods[name] = began, time.monotonic()


def slowest(traffic, began, ended):
    return max(answered - sent for _, sent, answered in traffic.answered if sent < ended and answered > began)


def rolling(folder, model, turns):
    later, periods = releases.variables(releases.next_release(folder / "next")), {}
    with Stack(folder, model) as stack:
        fill(stack, task := stack.add_task(), turns)
        with talking(stack, task) as traffic:
            with period(periods, "Before"):
                traffic.wait_for_more(10 * USERS)
            with period(periods, "While it migrates, held up by a dump for 3 s"):
                with psycopg.connect(stack.database_url) as dump:
                    dump.execute("SELECT FROM messages LIMIT 1")
                    migration = subprocess.Popen(
                        errandry("migrate"), env=stack.env | later, stderr=subprocess.PIPE, text=True
                    )
                    print(migration.stderr.readline(), end="")
                    time.sleep(3)
                if migration.wait():
                    sys.exit(migration.stderr.read())
            with period(periods, "While both releases run"):
                new = {role: stack.start(role, env=later) for role in ("gateway", *ROLES)}
                stack.wait_ready()
                traffic.gateways.append(f"http://127.0.0.1:{new['gateway'].port}")
                traffic.wait_for_more(10 * USERS)
            with period(periods, "While the old processes stop"):
                traffic.gateways.pop(0)
                for role in new:
                    stack[role].stop(60)
    for name, (began, ended) in periods.items():
        print(f"{name} ({ended - began:.1f} s): the slowest turn took {slowest(traffic, began, ended):.2f} s")
    print(f"{len(traffic.answered):,} messages, each answered once. Refused: {traffic.refused} (target: 0)")
    return traffic.refused


def stop(folder, model, turns):
    first, periods = releases.first_release(folder / "first"), {}
    old = releases.variables(first)
    with private_postgres(folder) as postgres:
        migrate(postgres.url(), **old)
        database = SimpleNamespace(fresh=lambda: nullcontext(postgres.url()))
        roles = dict.fromkeys(("gateway", *ROLES), 0)
        with Stack(folder, model, databases=database, roles=roles, tasks=first / "tasks") as stack:
            workers = [stack.start(role, env=old) for role in _FIRST_ROLES]
            gateway = stack.start("gateway", env=old)
            wait_until(lambda: (stack.status() or {}).get("ready"))
            fill(stack, task := stack.add_task(), turns)
            with talking(stack, task) as traffic:
                with period(periods, "The old workers finish their turns, and messages are still accepted"):
                    for worker in workers:
                        worker.stop(60)
                with period(periods, "The old gateway stops"):
                    gateway.stop(60)
                with period(periods, "errandry migrate"):
                    migrate(postgres.url())
                with period(periods, "The new gateway starts"):
                    gateway.env = stack.env
                    gateway.start()
                    wait_until(lambda: listening(stack.port))
                for role in ROLES:
                    stack.start(role)
    for name, (began, ended) in periods.items():
        print(f"{name}: {ended - began:.1f} s")
    (began, closed), *_, (_, opened) = periods.values()
    print(
        f"No message is accepted for {opened - closed:.1f} s. The slowest turn: {slowest(traffic, began, opened):.1f} s"
    )
    print(f"{len(traffic.answered):,} messages, each answered once")


def main():
    parts = {"rolling": rolling, "stop": stop}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.upgrades", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--turns", type=int, default=20_000, help="Stored beforehand. Default: 20,000.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        return bool(parts[options.part](Path(folder), model, options.turns))


if __name__ == "__main__":
    sys.exit(main())
