"""The tasks and tools in service."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from pathlib import Path

from errandry.conversation.context import ToolSpec
from errandry.formats.jsontext import Json
from errandry.settings.root import Settings, bundled_tasks
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, page
from errandry.tasks.model import Task

_CACHED_VERSIONS = 256
_versions: OrderedDict[str, Task] = OrderedDict()

# A tenant's own task hides the folder's task of the same name.
_VISIBLE = "FROM tasks WHERE tenant IN ('', %(tenant)s)"


async def task_version(db: Database, version: str) -> Task:
    """Returns a task by version. A version is a hash of the content, so the cache never goes stale."""
    if version not in _versions:
        document = await db.value("SELECT document FROM task_versions WHERE version = %(version)s", version=version)
        if document is None:
            raise Refused("task_not_found")
        _versions[version] = Task.model_validate(document)
        if len(_versions) > _CACHED_VERSIONS:
            _versions.popitem(last=False)
    _versions.move_to_end(version)
    return _versions[version]


async def current_version(db: Database, tenant: str, name: str) -> Json | None:
    """The `version` in service, and whether it is the tenant's `own`."""
    found: Json | None = await db.value(
        f"""SELECT json_build_object('version', version, 'own', tenant <> '') {_VISIBLE} AND name = %(name)s
        ORDER BY tenant DESC LIMIT 1""",
        tenant=tenant,
        name=name,
    )
    return found


async def current_versions(db: Database, tenant: str, paging: Paging) -> Json:
    rows = f"""SELECT DISTINCT ON (name) version AS item, name AS key {_VISIBLE} AND name > %(after)s
        ORDER BY name, tenant DESC"""
    return await page(db, rows, paging, tenant=tenant, after=paging.after or "")


async def task_names(db: Database, tenant: str) -> list[str]:
    names: list[str] | None = await db.value(f"SELECT json_agg(DISTINCT name) {_VISIBLE}", tenant=tenant)
    return names or []


async def save_task(db: Database, tenant: str, task: Task, replace: bool, idempotency: IdempotencyKey | None) -> None:
    await db.change("save_task", idempotency, tenant=tenant, task=_row(task), replace=replace)


async def delete_task(db: Database, tenant: str, name: str) -> bool:
    return bool(await db.call("delete_task", tenant=tenant, name=name))


async def save_folder_tasks(
    db: Database, settings: Settings, tasks: Mapping[Path, Task], broken: Iterable[Path]
) -> None:
    named, bundled = _origin(settings)
    rows = [_row(task) | {"file": path.name, "bundled": bundled} for path, task in tasks.items()]
    await db.call("save_folder_tasks", tasks=rows, broken_files=[path.name for path in broken], named=named)


async def save_tools(
    db: Database, settings: Settings, specs: Iterable[ToolSpec], *, complete: bool, unlisted: Iterable[str] = ()
) -> None:
    """With `complete`, removes all other tools, except MCP tools whose names have a prefix in `unlisted`."""
    named, bundled = _origin(settings)
    await db.call("save_tools", specs=list(specs), all=complete, unlisted=list(unlisted), named=named, bundled=bundled)


async def granted_tools(db: Database, tenant: str) -> dict[str, Json]:
    """The parameters of each tool in service that the tenant's own tasks may name."""
    found: dict[str, Json] | None = await db.value(
        "SELECT json_object_agg(name, spec -> 'parameters') FROM tools WHERE is_granted(spec, %(tenant)s)",
        tenant=tenant,
    )
    return found or {}


async def tool_specs(db: Database, tenant: str, names: tuple[str, ...], own_task: bool) -> list[ToolSpec]:
    """Those of a task's tools that are in service, and that it may use, in the task's order."""
    found: list[Json] | None = await db.value(
        """SELECT json_agg(spec ORDER BY array_position(%(names)s::text[], name)) FROM tools
        WHERE name = ANY (%(names)s::text[]) AND (NOT %(own_task)s OR is_granted(spec, %(tenant)s))""",
        tenant=tenant,
        names=names,
        own_task=own_task,
    )
    return [ToolSpec(**spec) for spec in found or ()]


def _origin(settings: Settings) -> tuple[bool, bool]:
    """Whether the operator named the tasks folder, and whether it is the bundled one."""
    return "tasks_dir" in settings.model_fields_set, settings.tasks_dir.resolve() == bundled_tasks().resolve()


def _row(task: Task) -> Json:
    return {
        "name": task.name_for_system,
        "version": task.version,
        "document": task.document,
        "tool_names": task.tool_names,
        "history_exchanges": task.max_history_entries,
    }
