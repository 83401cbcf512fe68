"""Brings a database up to date, while the release before this one goes on using it.

Tables change through Alembic revisions. The routines are reinstalled after them, so `routines/` always holds
the current text; a release that changes one adds a revision too, so that processes detect the change.
"""

import random
import re
import time
from collections.abc import Callable
from pathlib import Path

import psycopg
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from errandry.errors import ErrandryError
from errandry.store import schema
from errandry.store.database import Unavailable, connection_options

PATIENCE_S = 300.0

_ROUTINES = Path(__file__).with_name("routines")

# Statements queue behind one that waits for a table's lock, so a migration soon gives up and tries again. A migration
# that is paused or cut off loses its locks too.
_SHORT_LOCKS = "SET LOCAL lock_timeout = '100ms'; SET LOCAL idle_in_transaction_session_timeout = '10s'"

# The first release kept its revision under Alembic's default name, which another program may be using.
_RENAME_VERSION_TABLE = """
DO $$
BEGIN
    IF to_regclass('errandry_revision') IS NULL AND to_regclass('task_versions') IS NOT NULL
            AND to_regproc('claim_turn') IS NOT NULL THEN
        ALTER TABLE alembic_version RENAME TO errandry_revision;
        ALTER INDEX alembic_version_pkc RENAME TO errandry_revision_pkc;
    END IF;
END $$
"""

# A routine's plans are kept for the life of a connection, and one made while `jobs` was empty must still serve
# when it holds a long backlog. Every statement in them has an index, so the planner is told to use it.
# A routine that has settings of its own keeps them.
_PIN_PLANS = """
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE l.lanname = 'plpgsql' AND p.prorettype = 'json'::regtype AND p.proname = ANY ('{NAMES}')
          AND p.proconfig IS NULL AND p.pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    LOOP
        EXECUTE 'ALTER FUNCTION ' || routine || ' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off'
            || ' SET plan_cache_mode = force_generic_plan';
    END LOOP;
END $$
"""

# pgvector is optional, and most servers let only a superuser add it. A server can fail to in many ways.
_ADD_PGVECTOR = """
DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS vector;
EXCEPTION WHEN OTHERS THEN
    NULL;
END $$
"""

# A host such as Supabase grants every new table to the roles behind its public API. What was granted by default, or
# to everyone, is revoked; what the operator granted to another role stays.
_REVOKE_DEFAULT_GRANTS = """
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT DISTINCT c.oid::regclass AS relation, acl.grantee
        FROM pg_class c, aclexplode(c.relacl) acl
        WHERE c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
          AND c.relname = ANY ('{NAMES}') AND acl.grantee <> c.relowner
          AND (acl.grantee = 0 OR acl.grantee IN (SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl))
    LOOP
        EXECUTE 'REVOKE ALL ON ' || granted.relation || ' FROM '
            || CASE granted.grantee WHEN 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END;
    END LOOP;
END $$
"""


class _Blocked(Exception):
    """Says what the migration waits for."""


def migrate(url: str, report: Callable[[str], object] = lambda _: None) -> str:
    """Returns the database's revision. `report` is told of each thing that the migration has to wait for."""
    engine = engine_for(url)
    outcome = "Nothing was changed"
    try:
        revision = _when_free(engine, upgrade, report)
        outcome = f"The database is at revision {revision}, but an index is not built"
        if revision == schema.REVISIONS[-1] and _indexes():
            _when_free(engine, _build_indexes, report)
    except _Blocked as blocked:
        raise ErrandryError("migration_failed", f"{outcome}. {blocked} Then run `errandry migrate` again.") from None
    except DBAPIError as error:
        if isinstance(error.orig, psycopg.OperationalError):
            raise Unavailable(error.orig) from None
        fix = "Give Errandry an empty database that its user owns."
        raise ErrandryError("migration_failed", f"{outcome}: {error.orig}. {fix}") from None
    return revision


def engine_for(url: str) -> Engine:
    options = connection_options(url)
    return create_engine(
        "postgresql+psycopg://", connect_args=options, poolclass=NullPool, isolation_level="READ COMMITTED"
    )


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(schema.MIGRATIONS).replace("%", "%%"))
    return config


def _when_free(engine: Engine, step: Callable[[Connection], str], report: Callable[[str], object]) -> str:
    """Runs `step` in a transaction that excludes other migrations, and tries again for as long as it is blocked."""
    give_up_at, reported = time.monotonic() + PATIENCE_S, set()
    while True:
        try:
            with engine.begin() as connection:
                # A statement that waited for this lock would hold a snapshot, which an index's build waits for.
                lock = "SELECT pg_try_advisory_xact_lock(hashtextextended('errandry migrate', 0))"
                if connection.exec_driver_sql(lock).scalar():
                    return step(connection)
            cause = "Another migration is running. Let it finish."
            give_up_at = time.monotonic() + PATIENCE_S
        except _Blocked as blocked:
            cause = str(blocked)
        except DBAPIError as error:
            if not isinstance(error.orig, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
                raise
            cause = "Another transaction holds a table, as a dump or a report does. Let it finish, or end it."
        if time.monotonic() > give_up_at:
            raise _Blocked(cause)
        if cause not in reported:
            reported.add(cause)
            report(f"Waiting. {cause}")
        time.sleep(random.uniform(0.2, 0.6))


def upgrade(connection: Connection) -> str:
    """Runs the revisions and installs the routines, in the connection's transaction."""
    run = connection.exec_driver_sql
    if (encoding := run("SHOW server_encoding").scalar()) != "UTF8":
        fix = "Give Errandry one made with CREATE DATABASE errandry ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0."
        raise ErrandryError("migration_failed", f"The database is in {encoding}, which cannot hold all text. {fix}")
    run(_SHORT_LOCKS)
    run(_RENAME_VERSION_TABLE)
    found = run(schema.STATE).scalar() if run("SELECT to_regclass('errandry_revision')").scalar() else None
    if found and found["version_num"] > schema.REVISIONS[-1]:
        schema.require_served(found)
        return str(found["version_num"])  # The later release's routines serve this one too, and must stay.
    if (
        found
        and found["version_num"] < schema.OLDEST_SERVED
        and run("SELECT EXISTS (SELECT FROM workers WHERE alive_until > now())").scalar()
    ):
        raise _Blocked("Workers are running that the new schema does not serve. Stop them, and their gateways.")
    routines = "\n".join(path.read_text(encoding="utf-8") for path in sorted(_ROUTINES.glob("*.sql")))
    names = ",".join(part.partition("(")[0] for part in routines.split("CREATE OR REPLACE FUNCTION ")[1:])
    run(_ADD_PGVECTOR)
    command.upgrade(alembic_config(connection), "head")
    run("UPDATE errandry_revision SET oldest_served = %(oldest)s", {"oldest": schema.OLDEST_SERVED})
    run(routines)
    run(_PIN_PLANS.replace("NAMES", names))
    run(_REVOKE_DEFAULT_GRANTS.replace("NAMES", ",".join(_relations())))
    return schema.REVISIONS[-1]


def _indexes() -> dict[str, str]:
    """The `indexes` of all revisions: each name, with what follows it in CREATE INDEX."""
    revisions = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    return {name: on for revision in revisions for name, on in getattr(revision.module, "indexes", {}).items()}


def _build_indexes(lock_holder: Connection) -> str:
    """Writes go on meanwhile. That needs a connection outside any transaction."""
    lock_holder.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    with lock_holder.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        run = connection.exec_driver_sql
        for name, on in _indexes().items():
            if not run(f"SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('{name}')").scalar():
                run(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")  # An interrupted build leaves an invalid one.
                run(f"CREATE INDEX CONCURRENTLY {name} {on}")
    return schema.REVISIONS[-1]


def _relations() -> list[str]:
    """Errandry's tables and sequences. Another program's tables may share the schema."""
    revisions = "".join(path.read_text(encoding="utf-8") for path in (schema.MIGRATIONS / "versions").glob("*.sql"))
    return [
        "errandry_revision",
        *re.findall(r"^(?:CREATE (?:TABLE|SEQUENCE)|ALTER TABLE \w+ RENAME TO) (\w+)", revisions, re.MULTILINE),
    ]
