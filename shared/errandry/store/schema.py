"""Brings a database up to date, and refuses one that this version cannot use.

Tables change through Alembic revisions. The routines are reinstalled after them, so `routines/` always holds
the current text; a release that changes one adds a revision too, so that processes detect the change.
"""

import re
from pathlib import Path

import psycopg
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError, ProgrammingError

from errandry.errors import ErrandryError
from errandry.store.database import Database, Unavailable, connection_options

_MIGRATIONS = Path(__file__).with_name("migrations")
_ROUTINES = Path(__file__).with_name("routines")

REVISIONS = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))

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


def migrate(url: str) -> str:
    """Returns the revision reached. Runs in one transaction, under a lock that makes concurrent runs wait."""
    from alembic import command
    from alembic.config import Config

    routines = "\n".join(path.read_text(encoding="utf-8") for path in sorted(_ROUTINES.glob("*.sql")))
    names = ",".join(part.partition("(")[0] for part in routines.split("CREATE OR REPLACE FUNCTION ")[1:])
    engine = create_engine("postgresql+psycopg://", connect_args=connection_options(url), poolclass=NullPool)
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended('errandry migrate', 0))")
            if connection.exec_driver_sql("SELECT to_regclass('alembic_version')").scalar():
                _refuse_newer(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
            connection.exec_driver_sql(_ADD_PGVECTOR)
            connection.exec_driver_sql(routines)
            connection.exec_driver_sql(_PIN_PLANS.replace("NAMES", names))
            connection.exec_driver_sql(_REVOKE_DEFAULT_GRANTS.replace("NAMES", ",".join(_relations())))
    except DBAPIError as error:
        if isinstance(error.orig, psycopg.OperationalError):
            raise Unavailable(error.orig) from None
        fix = "Give Errandry an empty database that its user owns."
        raise ErrandryError("migration_failed", f"Nothing was changed: {error.orig}. {fix}") from None
    return REVISIONS[-1]


def _relations() -> list[str]:
    """Errandry's tables and sequences. Another program's tables may share the schema."""
    revisions = "".join(path.read_text(encoding="utf-8") for path in (_MIGRATIONS / "versions").glob("*.sql"))
    return [
        "alembic_version",
        *re.findall(r"^(?:CREATE (?:TABLE|SEQUENCE)|ALTER TABLE \w+ RENAME TO) (\w+)", revisions, re.MULTILINE),
    ]


async def check_schema(db: Database) -> None:
    try:
        found = await db.value("SELECT to_json(version_num) FROM alembic_version")
    except ProgrammingError:
        found = None
    _refuse_newer(found)
    if found != REVISIONS[-1]:
        state = f"is at revision {found}, not {REVISIONS[-1]}" if found else "has no Errandry tables"
        raise ErrandryError("schema_outdated", f"The database {state}. Run `errandry migrate`.")


def _refuse_newer(found: str | None) -> None:
    if found and found not in REVISIONS:
        detail = f"The database is at revision {found}, which this Errandry does not know. Upgrade Errandry."
        raise ErrandryError("schema_unknown", detail)
