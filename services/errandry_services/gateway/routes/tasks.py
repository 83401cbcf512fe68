"""Tasks: those of the operator's folder, which every tenant sees, and a tenant's own."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Body, Response

from errandry import resources
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.store import Refused, addressing, catalog, inventory, knowledge
from errandry.store.pages import PAGE_BYTES
from errandry.tasks.assistants import unserved_tasks
from errandry.tasks.display import describe
from errandry.tasks.inheritance import Source
from errandry.tasks.loading import base_notice
from errandry.tasks.model import Task
from errandry.tasks.stored import stored_task
from errandry_services.gateway import routing, task_checks
from errandry_services.gateway.bodies import Paged, Push, Rollback
from errandry_services.gateway.callers import AnyKey, Author, Caller, Reader
from errandry_services.gateway.operations.conversations import current_task
from errandry_services.gateway.operations.task_texts import is_own, not_in_history, publisher
from errandry_services.gateway.publishing import follow_bases, model_names
from errandry_services.gateway.routing import answer

TaskBody = Annotated[dict[str, Any], Body(description="A task file's content. `errandry tasks schema` describes it.")]

router = routing.router("tasks")


@router.get("/tasks", response_model=resources.Page[resources.TaskSummary])
async def list_tasks(caller: AnyKey, paging: Paged, language: str | None = None, with_bases: bool = False) -> Response:
    """The tasks in service, with their forms and actions. `with_bases` adds those that are only for `extends`."""
    db = caller.gateway.db
    found = await catalog.current_versions(db, caller.tenant, paging, with_bases=with_bases)
    items: list[Json] = []
    size = 0
    for entry in found["items"]:
        if size > PAGE_BYTES:
            return answer({"items": items, "next": items[-1]["name"]})
        items.append(describe(await catalog.task_version(db, entry["version"]), language) | entry)
        size += len(jsontext.dumps(items[-1]))
    return answer(found | {"items": items})


@router.get("/tasks/{name}", response_model=resources.TaskDetail)
async def get_task(caller: AnyKey, name: str, language: str | None = None) -> Response:
    """One task, with its file's content and any warnings."""
    (task, own, _), db = await current_task(caller, name), caller.gateway.db
    entry = await catalog.entry(db, caller.tenant, name, with_bases=False) or {}
    detail = _detail(
        task, entry.get("source"), task_checks.warnings(task, model_names(caller.gateway.settings)), language
    )
    if entry.get("gone"):
        detail["warnings"].append(f"extends: {quoted(entry['extends'])} is gone. The task keeps what it had inherited.")
    elif entry.get("behind"):
        fix = "Save the task again, to see why."
        detail["warnings"].append(
            f"extends: the task has not taken up the last change to {quoted(entry['extends'])}. {fix}"
        )
    if task.tool_names:
        usable = await (catalog.granted_tools(db, caller.tenant) if own else inventory.tool_names(db))
        detail["warnings"] += [
            str(task_checks.missing_tool(task, name, ())) for name in task.tool_names if name not in usable
        ]
    if own and (task.knowledge or task.actions):
        known = await knowledge.collection_names(db, caller.tenant), await catalog.task_names(db, caller.tenant)
        detail["warnings"] += map(str, task_checks.missing_references(task, *known))
    if task.tasks:
        kinds = await catalog.kinds(db, caller.tenant)
        assistants = [name for name, kind in kinds.items() if kind["is_assistant"]]
        detail["warnings"] += map(str, unserved_tasks(task, kinds, assistants, " It is left out until it is back."))
    return answer(detail)


@router.get("/conversations/{conversation_id}/task", response_model=resources.TaskSummary)
async def get_conversation_task(caller: Reader, conversation_id: str, language: str | None = None) -> Response:
    """The version of the task that this conversation runs on. An assistant has the actions of the task served last."""
    db = caller.gateway.db
    conversation, serving, *_ = await addressing.in_conversation(db, caller.tenant, conversation_id)
    task, language = await catalog.task_version(db, conversation["task_version"]), language or conversation["language"]
    described = describe(task, language) | {"actions": describe(serving, language)["actions"]}
    if caller.principal.is_token:  # The usual description can fall back to text that is meant for the model.
        described["description"] = task.display(language).definition_for_user or ""
    return answer(described)


@router.post("/tasks", status_code=201, response_model=resources.TaskDetail)
async def create_task(caller: Author, document: TaskBody) -> Response:
    """Adds a task or a base for this tenant. 409 if it has one of that name."""
    return answer(await _save(caller, Source("", document), replace=False), 201)


@router.put("/tasks/{name}", response_model=resources.TaskDetail)
async def save_task(caller: Author, name: str, document: TaskBody) -> Response:
    """Creates or replaces the tenant's task, hiding a folder task of that name. Conversations keep their version.

    The tenant's tasks that extend it change with it. If one of them would break, nothing changes.
    """
    if (source := Source("", document)).name not in (name, ""):
        raise ErrandryError("invalid_task", "name_for_system differs from the name in the URL. Make them the same.")
    return answer(await _save(caller, source))


@router.post("/tasks/push", response_model=resources.PushResult, openapi_extra={routing.MAX_VALUES: 500_000})
async def push_tasks(caller: Author, push: Push) -> Response:
    """Creates or replaces many tasks in one transaction. If one is refused, nothing changes."""
    sources = [
        Source(quoted(name) if (name := Source("", document).name) else f"tasks[{index}]", document)
        for index, document in enumerate(push.tasks)
    ]
    checked, changes = await publisher(caller).publish(
        sources, caller.idempotency, prune=push.prune, dry_run=push.dry_run
    )
    previous = {change["name"]: document for change in changes if (document := change.pop("previous"))}
    diffs = await caller.share.in_child(task_checks.diffs, checked.rows, previous) if previous else {}
    for change in changes:
        change |= {"warnings": checked.warnings.get(change["name"], []), "diff": diffs.get(change["name"])}
    return answer({"changes": changes})


@router.get("/tasks/{name}/versions", response_model=resources.Page[resources.TaskVersion])
async def list_task_versions(caller: Author, name: str, paging: Paged) -> Response:
    """The last 50 changes of a task or a base, newest first. The first is in service."""
    return answer(await catalog.history(caller.gateway.db, caller.tenant, name, await is_own(caller, name), paging))


@router.post("/tasks/{name}/rollback", response_model=resources.TaskDetail)
async def roll_back_task(caller: Author, name: str, rollback: Rollback) -> Response:
    """Puts an earlier version of the tenant's own task back in service, word for word. Tasks that extend it follow."""
    if not await is_own(caller, name):
        raise ErrandryError(
            "task_in_folder", "This task comes from the operator's tasks folder. Change its file there."
        )
    db = caller.gateway.db
    if not (past := await catalog.past_version(db, caller.tenant, name, rollback.version, rollback.number)):
        raise (
            not_in_history("number", rollback.number)
            if rollback.number
            else not_in_history("version", rollback.version)
        )
    # The first release stored an `extends` unread, so only a `source` counts.
    written = past["source"] or {"name_for_system": name}
    source = Source("", written, stored=stored_task(past), text=past["text"] or "")
    base_revisions = {name: rollback.base_revision} if rollback.base_revision else {}
    return answer(await _save(caller, source, base_revisions=base_revisions))


@router.delete("/tasks/{name}", status_code=204)
async def delete_task(caller: Author, name: str) -> Response:
    """Deletes the tenant's own task with its history. Open conversations go on, and its text goes with the last.

    Tasks that extend it keep what they have inherited.
    """
    if not await catalog.delete_task(caller.gateway.db, caller.tenant, name):
        await is_own(caller, name)
        raise Refused("task_in_folder")
    await follow_bases(caller.gateway.db, caller.gateway.settings, caller.gateway.isolation, caller.tenant)
    return Response(status_code=204)


async def _save(
    caller: Caller, source: Source, *, replace: bool = True, base_revisions: Mapping[str, str | None] = {}
) -> Json:
    checked, _ = await publisher(caller).publish(
        [source], caller.idempotency, replace=replace, base_revisions=base_revisions
    )
    task = checked.task
    assert task
    detail = _detail(task, source.value if source.extends else None, checked.warnings[task.name_for_system])
    detail["warnings"] += [base_notice(task)] if task.is_base else []
    return detail


def _detail(task: Task, source: Json | None, warnings: list[str], language: str | None = None) -> Json:
    return describe(task, language) | {"document": task.document, "source": source, "warnings": warnings}
