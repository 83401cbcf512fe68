"""The tasks and tools in service."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from pathlib import Path

from errandry.effects import Json
from errandry.situation import ToolSpec
from errandry.store.database import Database, Once
from errandry.store.pages import Paging, page
from errandry.tasks.model import Task

_CACHED_VERSIONS = 256
_versions: OrderedDict[str, Task] = OrderedDict()

# A tenant's own task hides the folder's task of the same name.
_VISIBLE = "FROM tasks WHERE tenant IN ('', %(tenant)s)"


async def task_version(db: Database, version: str) -> Task:
    """A version is a hash of the content, so one that was read once never needs reading again."""
    if version not in _versions:
        document = await db.value("SELECT document FROM task_versions WHERE version = %(version)s", version=version)
        _versions[version] = Task.model_validate(document)
        if len(_versions) > _CACHED_VERSIONS:
            _versions.popitem(last=False)
    _versions.move_to_end(version)
    return _versions[version]


async def current_version(db: Database, tenant: str, name: str) -> str | None:
    version: str | None = await db.value(
        f"SELECT to_json(version) {_VISIBLE} AND name = %(name)s ORDER BY tenant DESC LIMIT 1", tenant=tenant, name=name
    )
    return version


async def current_versions(db: Database, tenant: str, paging: Paging) -> Json:
    rows = f"""SELECT DISTINCT ON (name) version AS item, name AS key {_VISIBLE} AND name > %(after)s
        ORDER BY name, tenant DESC"""
    return await page(db, rows, paging, tenant=tenant, after=paging.after or "")


async def task_names(db: Database, tenant: str) -> list[str]:
    names: list[str] | None = await db.value(f"SELECT json_agg(DISTINCT name) {_VISIBLE}", tenant=tenant)
    return names or []


async def save_task(db: Database, tenant: str, task: Task, replace: bool, once: Once | None) -> None:
    await db.change("save_task", once, tenant=tenant, task=_row(task), replace=replace)


async def delete_task(db: Database, tenant: str, name: str) -> bool:
    statement = "DELETE FROM tasks WHERE tenant = %(tenant)s AND name = %(name)s RETURNING to_json(true)"
    return bool(await db.value(statement, tenant=tenant, name=name))


async def save_folder_tasks(db: Database, tasks: Mapping[Path, Task], broken: Iterable[Path]) -> None:
    rows = [_row(task) | {"file": path.name} for path, task in tasks.items()]
    await db.call("save_folder_tasks", tasks=rows, broken_files=[path.name for path in broken])


async def save_tools(db: Database, specs: Iterable[ToolSpec], *, complete: bool, unlisted: Iterable[str] = ()) -> None:
    """With `complete`, all other tools are taken out of service, but MCP tools with a prefix in `unlisted`."""
    await db.call("save_tools", specs=list(specs), all=complete, unlisted=list(unlisted))


async def tool_names(db: Database) -> list[str]:
    names: list[str] | None = await db.value("SELECT json_agg(name ORDER BY name) FROM tools")
    return names or []


def _row(task: Task) -> Json:
    return {
        "name": task.name_for_system,
        "version": task.version,
        "document": task.document,
        "tool_names": task.tool_names,
        "history_exchanges": max(task.max_history_entries, 1),
    }
