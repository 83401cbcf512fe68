"""A revision's sample: its rows in `stored/NNNN.sql`, and the gateway's responses in `stored/NNNN.json`.

The keys and secrets in them were made for the sample, and open nothing else.
"""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import psycopg
from alembic import command

from errandry.store.migration import alembic_config, engine_for, migrate

STORED = Path(__file__).with_name("stored")
RECEIVER = "http://receiver.invalid"
"""The placeholder, in both files, for the loopback server that took the sample's webhooks and tool calls."""

_COPY = re.compile(r"^(COPY .*? FROM stdin);\n(.*?)^\\\.\n", re.MULTILINE | re.DOTALL)
_TABLES = """
    SELECT relname FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
    AND relname <> 'errandry_revision' ORDER BY relname = 'jobs', oid"""
_COLUMNS = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum"""
_ROUTINES = """
    SELECT proname || '(' || pg_get_function_arguments(oid) || ') RETURNS ' || pg_get_function_result(oid)
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_proc.oid AND deptype = 'e')"""


def routines(url):
    with psycopg.connect(url) as connection:
        return sorted(signature for (signature,) in connection.execute(_ROUTINES))


def stored_columns(connection, table):
    """Without the generated ones, which cannot be written."""
    return ", ".join(name for (name,) in connection.execute(_COLUMNS, [table]))


def dump(url):
    """Data only, as psql reads it. Tables are in order of creation, with jobs last, to satisfy foreign keys."""
    parts = []
    with psycopg.connect(url, options="-c timezone=UTC") as connection, connection.cursor() as cursor:
        for (table,) in cursor.execute(_TABLES).fetchall():
            columns = stored_columns(connection, table)
            with cursor.copy(f"COPY {table} TO STDOUT") as rows:
                parts.append(f"COPY {table} ({columns}) FROM stdin;\n{b''.join(rows).decode()}\\.\n")
        for name, last in cursor.execute("SELECT sequencename, last_value FROM pg_sequences").fetchall():
            parts.append(f"SELECT setval('{name}', {last});\n")
    return "\n".join(parts)


def save(revision, rows, record, receiver):
    answers = ",\n".join(json.dumps(answer, ensure_ascii=False) for answer in record["answers"])
    rest = json.dumps(record | {"answers": "ANSWERS"}, indent=1)
    for suffix, text in ((".sql", rows), (".json", rest.replace('"ANSWERS"', f"[\n{answers}\n]") + "\n")):
        (STORED / f"{revision}{suffix}").write_text(text.replace(receiver, RECEIVER), encoding="utf-8")


class Restored:
    """Gives a `Stack` the sample's database, loaded at its own revision and then migrated."""

    def __init__(self, databases, revision, receiver):
        self._databases, self._revision = databases, revision
        self._rows, record = (
            (STORED / f"{revision}{suffix}").read_text(encoding="utf-8").replace(RECEIVER, receiver)
            for suffix in (".sql", ".json")
        )
        self.record = json.loads(record)

    @contextmanager
    def fresh(self):
        with self.unmigrated() as url:
            migrate(url)
            yield url

    @contextmanager
    def unmigrated(self):
        with self._databases.fresh(migrated=False) as url:
            self._create_tables(url)
            self._create_routines(url)
            self._load(url)
            yield url

    def _create_tables(self, url):
        with engine_for(url).begin() as connection:
            command.upgrade(alembic_config(connection), self._revision)

    def _create_routines(self, url):
        """Only their signatures matter: a later migration may conflict with those, and simply replaces the bodies."""
        missing = set(self.record["routines"]).difference(routines(url))
        with psycopg.connect(url, options="-c check_function_bodies=off") as connection:
            for signature in missing:
                connection.execute(f"CREATE FUNCTION {signature} LANGUAGE plpgsql AS ''")

    def _load(self, url):
        with psycopg.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(f"TRUNCATE {', '.join(table for (table,) in cursor.execute(_TABLES).fetchall())}")
            for statement, rows in _COPY.findall(self._rows):
                with cursor.copy(statement) as copy:
                    copy.write(rows)
            cursor.execute(_COPY.sub("", self._rows))
