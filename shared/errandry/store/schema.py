"""Which revisions of the schema this release runs on: its own, and each later one that says it still serves it."""

from pathlib import Path

from psycopg import ProgrammingError

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")

REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
"""The last is the lowest that this release runs on."""

OLDEST_SERVED = "0002"
"""The last revision of the oldest release that runs on this one's schema. `migrate` stores it for those to read."""

STATE = "SELECT to_json(r) FROM errandry_revision r"


async def check_schema(db: Database) -> str:
    """Returns the database's revision."""
    try:
        found = await db.value(STATE)
    except ProgrammingError:
        found = None
    if not found or found["version_num"] < REVISIONS[-1]:
        state = f"is at revision {found['version_num']}, not" if found else "has no Errandry tables of revision"
        raise ErrandryError("schema_outdated", f"The database {state} {REVISIONS[-1]}. Run `errandry migrate`.")
    require_served(found)
    return str(found["version_num"])


def require_served(found: Json) -> None:
    if found["oldest_served"] > REVISIONS[-1]:
        detail = f"The database is at revision {found['version_num']}, which no longer serves this release."
        raise ErrandryError("schema_unknown", f"{detail} Upgrade Errandry.")
