"""What the stored tasks and tools need from outside the database."""

from errandry.formats.jsontext import Json
from errandry.store.database import Database


async def tasks(db: Database) -> list[Json]:
    """Every tenant's tasks in service. One from the tasks folder has a `file`, and an empty `tenant`."""
    found: list[Json] | None = await db.value(
        """SELECT json_agg(t ORDER BY tenant, name) FROM (
            SELECT tenant, name, file, version, tool_names, document ->> 'model' AS model
            FROM tasks JOIN task_versions USING (version)) t"""
    )
    return found or []


async def tool_names(db: Database) -> list[str]:
    names: list[str] | None = await db.value("SELECT json_agg(name ORDER BY name) FROM tools")
    return names or []
