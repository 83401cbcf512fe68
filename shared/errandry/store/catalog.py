"""The tasks and tools in service."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from errandry.conversation.context import ToolSpec
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.settings.root import Settings, bundled_tasks
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, page
from errandry.store.tenants import DEFAULT_TENANT
from errandry.tasks.inheritance import Resolved
from errandry.tasks.model import Task
from errandry.tasks.stored import stored_task, task_row

_CACHED_VERSIONS = 2000
_versions: OrderedDict[str, Task] = OrderedDict()

# A tenant's own task hides the folder's task of the same name.
_VISIBLE = "FROM tasks WHERE tenant IN ('', %(tenant)s) AND NOT is_base"


@dataclass(frozen=True, slots=True)
class Relatives:
    """The stored tasks that extend those of `changing`, and those at and above `bases`."""

    changing: tuple[str, ...]
    bases: tuple[str, ...]
    rows: str
    """As JSON, since they may be too many to parse on the event loop."""
    stamps: tuple[str, ...]
    names: list[str]
    """Of every task and base that the tenant sees, if there are `bases`."""
    served: list[str]
    """Those of `changing` that the tenant has in service."""


async def task_version(db: Database, version: str) -> Task:
    """Returns a task by version. A version is a hash of the content, so the cache never goes stale."""
    if found := await task_versions(db, [version]):
        return found[0]
    raise Refused("task_not_found")


async def task_versions(db: Database, versions: Sequence[str]) -> list[Task]:
    """Those of them that are still stored, in order."""
    found = {version: _versions[version] for version in versions if version in _versions}
    if absent := tuple(version for version in versions if version not in found):
        rows = await db.value(
            """SELECT json_object_agg(version, json_build_object(
                'document', document, 'is_base', (SELECT is_base FROM task_history WHERE version = v.version LIMIT 1)))
            FROM task_versions v WHERE version = ANY (%(versions)s::text[])""",
            versions=absent,
        )
        found |= {version: stored_task(row) for version, row in (rows or {}).items()}
    for version, task in found.items():
        _versions[version] = task
        _versions.move_to_end(version)
    while len(_versions) > _CACHED_VERSIONS:
        _versions.popitem(last=False)
    return [found[version] for version in versions if version in found]


async def current_version(db: Database, tenant: str, name: str) -> Json | None:
    """The `version` in service, and whether it is the tenant's `own`."""
    found: Json | None = await db.value(
        f"""SELECT json_build_object('version', version, 'own', tenant <> '') {_VISIBLE} AND name = %(name)s
        ORDER BY tenant DESC LIMIT 1""",
        tenant=tenant,
        name=name,
    )
    return found


async def current_versions(db: Database, tenant: str, paging: Paging, *, with_bases: bool = False) -> Json:
    """Each item has a `version`, and says whether it is `in_folder`."""
    rows = """SELECT DISTINCT ON (name) name AS key,
            json_build_object('version', version, 'in_folder', tenant = '') AS item
        FROM tasks WHERE tenant IN ('', %(tenant)s) AND (%(bases)s OR NOT is_base) AND name > %(after)s
        ORDER BY name, tenant DESC"""
    return await page(db, rows, paging, tenant=tenant, bases=with_bases, after=paging.after or "")


async def served_tasks(db: Database, tenant: str, paging: Paging) -> tuple[list[tuple[Task, bool]], str | None]:
    """A page of the tasks in service, each with whether it is the tenant's own, and the next page's cursor."""
    found = await current_versions(db, tenant, paging)
    own = {item["version"]: not item["in_folder"] for item in found["items"]}
    return [(task, own[task.version]) for task in await task_versions(db, list(own))], found["next"]


async def task_names(db: Database, tenant: str, *, with_bases: bool = False) -> list[str]:
    names: list[str] | None = await db.value(
        "SELECT json_agg(DISTINCT name) FROM tasks WHERE tenant IN ('', %(tenant)s) AND (%(bases)s OR NOT is_base)",
        tenant=tenant,
        bases=with_bases,
    )
    return names or []


async def publication_times(db: Database, tenant: str) -> dict[str, int]:
    """When each task in service was last changed, in Unix time, by name."""
    found: dict[str, int] | None = await db.value(
        f"""SELECT json_object_agg(name, (SELECT coalesce(extract(epoch FROM max(created_at))::bigint, 0)
                                          FROM task_history WHERE (tenant, name) = (t.tenant, t.name)) ORDER BY name)
        FROM (SELECT DISTINCT ON (name) tenant, name {_VISIBLE} ORDER BY name, tenant DESC) t""",
        tenant=tenant,
    )
    return found or {}


async def kinds(db: Database, tenant: str) -> dict[str, Json]:
    """Of each task in service: whether it `is_assistant`, and whether the folder has one of its name (`in_folder`)."""
    found: dict[str, Json] | None = await db.value(
        f"""SELECT json_object_agg(name, json_build_object(
            'is_assistant', task_names IS NOT NULL, 'in_folder', in_folder))
        FROM (SELECT DISTINCT ON (name) *, bool_or(tenant = '') OVER (PARTITION BY name) AS in_folder {_VISIBLE}
              ORDER BY name, tenant DESC) t JOIN task_versions USING (version)""",
        tenant=tenant,
    )
    return found or {}


async def entry(db: Database, tenant: str, name: str, *, with_bases: bool) -> Json | None:
    """Whether a task is the tenant's `own`, its `source`, and whether its base is `gone` or it is `behind` that."""
    found: Json | None = await db.value(
        """SELECT json_build_object('own', tenant <> '', 'source', source, 'extends', extends,
            'gone', tenant <> '' AND extends IS NOT NULL AND present_base_version(t) IS NULL,
            'behind', tenant <> '' AND present_base_version(t) <> coalesce(base_version, ''))
        FROM tasks t WHERE tenant IN ('', %(tenant)s) AND name = %(name)s AND (%(bases)s OR NOT is_base)
        ORDER BY tenant DESC LIMIT 1""",
        tenant=tenant,
        name=name,
        bases=with_bases,
    )
    return found


async def history(db: Database, tenant: str, name: str, own: bool, paging: Paging) -> Json:
    """Newest first. What the operator has taken out of a folder's task is shown to the operator's tenant alone."""
    rows = """SELECT number AS key, json_build_object('number', number, 'version', version, 'created_at', created_at,
            'is_base', is_base, 'document', document, 'source', source, 'saved_by', saved_by,
            'text', CASE WHEN %(sees_all)s THEN text END) AS item
        FROM (SELECT * FROM task_history WHERE tenant = %(owner)s AND name = %(name)s
              ORDER BY number DESC LIMIT %(most)s) h
        JOIN task_versions USING (version) WHERE %(after)s < 0 OR number < %(after)s ORDER BY number DESC"""
    owner, sees_all, after = tenant if own else "", own or tenant == DEFAULT_TENANT, paging.numbers(1)[0]
    most = None if sees_all else 1
    return await page(db, rows, paging, owner=owner, name=name, sees_all=sees_all, most=most, after=after)


async def task_text(db: Database, tenant: str, name: str, number: int | None) -> Json | None:
    """A `resources.TaskText`. If it has no text that the tenant may see, `document` has what was written, as JSON.

    As in `history`, only the operator's tenant sees a file's comments and its past.
    """
    found: Json | None = await db.value(
        """SELECT json_build_object(
            'name', name, 'version', h.version, 'revision', revision_of(h), 'is_base', h.is_base,
            'in_folder', tenant = '', 'hides_file', tenant <> '' AND is_in_folder(name),
            'text', CASE WHEN sees_all THEN h.text END,
            'document', CASE WHEN h.text IS NULL OR NOT sees_all THEN coalesce(h.source, document)::text END)
        FROM newest_entry(%(tenant)s, %(name)s) newest JOIN task_history h USING (tenant, name)
        JOIN task_versions v ON v.version = h.version, LATERAL (SELECT tenant <> '' OR %(is_operator)s) s (sees_all)
        WHERE h.number = coalesce(%(number)s::int, newest.number) AND (sees_all OR h.number = newest.number)""",
        tenant=tenant,
        name=name,
        number=number,
        is_operator=tenant == DEFAULT_TENANT,
    )
    return found


async def past_version(db: Database, tenant: str, name: str, version: str, number: int | None = None) -> Json | None:
    """The `document`, `source`, `text` and `is_base` of the newest such entry in the history of a tenant's own task."""
    found: Json | None = await db.value(
        """SELECT json_build_object('document', document, 'source', source, 'text', text, 'is_base', is_base)
        FROM task_history JOIN task_versions USING (version)
        WHERE tenant = %(tenant)s AND name = %(name)s AND version = %(version)s
          AND number = coalesce(%(number)s::int, number) ORDER BY number DESC LIMIT 1""",
        tenant=tenant,
        name=name,
        version=version,
        number=number,
    )
    return found


async def relatives(db: Database, tenant: str, changing: Sequence[str], bases: Sequence[str]) -> Relatives:
    found = await db.value(
        """WITH relatives AS (SELECT * FROM task_relatives(%(tenant)s, %(changing)s, %(bases)s))
        SELECT json_build_object(
            'rows', to_json(ARRAY(
                SELECT json_build_object('name', (task).name, 'own', (task).tenant <> '', 'is_base', (task).is_base,
                    'source', (task).source, 'base_version', (task).base_version, 'document', document,
                    'is_below', is_below)
                FROM relatives JOIN task_versions ON version = (task).version
                ORDER BY (task).name))::text,
            'stamps', ARRAY(SELECT stamp FROM relatives),
            'served', ARRAY(
                SELECT name FROM tasks WHERE tenant = %(tenant)s AND name = ANY (%(changing)s) AND NOT is_base))""",
        tenant=tenant,
        changing=tuple(changing),
        bases=tuple(bases),
    )
    names = await task_names(db, tenant, with_bases=True) if bases else []
    return Relatives(tuple(changing), tuple(bases), found["rows"], tuple(found["stamps"]), names, found["served"])


async def behind_their_bases(db: Database, tenant: str | None) -> list[Json]:
    """The `tenant` and `name` of each own task whose base has a version that the task has not taken up."""
    found: list[Json] | None = await db.value(
        """SELECT json_agg(json_build_object('tenant', tenant, 'name', name)) FROM tasks t
        WHERE extends IS NOT NULL AND tenant <> '' AND tenant = coalesce(%(tenant)s, tenant)
          AND present_base_version(t) <> coalesce(base_version, '')""",
        tenant=tenant,
    )
    return found or []


async def save_tasks(
    db: Database,
    tenant: str,
    tasks: str,
    made_from: Relatives,
    idempotency: IdempotencyKey | None = None,
    *,
    replace: bool = True,
    prune: bool = False,
    dry_run: bool = False,
    base_revisions: Mapping[str, str | None] = {},
    saved_by: str | None = None,
) -> list[Json]:
    """Saves `task_rows`, and returns the changes. Refuses with `relatives_changed` if `made_from` is out of date."""
    changes: list[Json] = await db.change(
        "save_tasks",
        None if dry_run else idempotency,
        tenant=tenant,
        tasks=tasks,
        names=made_from.changing,
        bases=made_from.bases,
        stamps=made_from.stamps,
        replace=replace,
        prune=prune,
        dry_run=dry_run,
        base_revisions=dict(base_revisions),
        saved_by=saved_by,
    )
    return changes


async def delete_task(db: Database, tenant: str, name: str) -> bool:
    return bool(await db.call("delete_task", tenant=tenant, name=name))


async def save_folder_tasks(
    db: Database, settings: Settings, tasks: Mapping[Path, Resolved], broken: Iterable[Path]
) -> None:
    named, bundled = folder_origin(settings)
    rows = [task_row(task) | {"file": path.name, "bundled": bundled} for path, task in tasks.items()]
    await db.call("save_folder_tasks", tasks=rows, broken_files=[path.name for path in broken], named=named)


async def save_tools(
    db: Database, settings: Settings, specs: Iterable[ToolSpec], *, complete: bool, unlisted: Iterable[str] = ()
) -> None:
    """With `complete`, removes all other tools, except MCP tools whose names have a prefix in `unlisted`."""
    named, bundled = folder_origin(settings)
    await db.call("save_tools", specs=list(specs), all=complete, unlisted=list(unlisted), named=named, bundled=bundled)


async def has_tools_worker(db: Database) -> bool:
    return bool(await db.value("SELECT to_json(count(*)) FROM workers WHERE role = 'tools' AND alive_until > now()"))


async def granted_tools(db: Database, tenant: str) -> dict[str, Json]:
    """The parameters of each tool in service that the tenant's own tasks may name."""
    found: dict[str, Json] | None = await db.value(
        "SELECT json_object_agg(name, spec -> 'parameters') FROM tools WHERE is_granted(spec, %(tenant)s)",
        tenant=tenant,
    )
    return found or {}


async def list_granted_tools(db: Database, tenant: str, paging: Paging) -> Json:
    rows = """SELECT name AS key, json_build_object(
            'name', name, 'description', spec -> 'description', 'parameters', spec -> 'parameters') AS item
        FROM tools WHERE is_granted(spec, %(tenant)s) AND name > %(after)s ORDER BY name"""
    return await page(db, rows, paging, tenant=tenant, after=paging.after or "")


async def tool_specs(db: Database, tenant: str, names: tuple[str, ...], own_task: bool) -> list[ToolSpec]:
    """Those of a task's tools that are in service, and that it may use, in the task's order."""
    found: list[Json] | None = await db.value(
        """SELECT json_agg(spec ORDER BY array_position(%(names)s::text[], name)) FROM tools
        WHERE name = ANY (%(names)s::text[]) AND (NOT %(own_task)s OR is_granted(spec, %(tenant)s))""",
        tenant=tenant,
        names=names,
        own_task=own_task,
    )
    return [from_row(ToolSpec, spec) for spec in found or ()]


def folder_origin(settings: Settings) -> tuple[bool, bool]:
    """Whether the operator named the tasks folder, and whether it is the bundled one."""
    return "tasks_dir" in settings.model_fields_set, settings.tasks_dir.resolve() == bundled_tasks().resolve()
