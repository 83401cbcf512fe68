"""Tasks: those of the operator's folder, which every tenant sees, and a tenant's own."""

import asyncio
from typing import Annotated, Any

from fastapi import Body, Response

from errandry import resources
from errandry.effects import Json
from errandry.errors import ErrandryError
from errandry.settings.root import DEFAULT_MODEL
from errandry.store import Refused, catalog, conversations
from errandry.tasks.display import describe
from errandry.tasks.loading import parse_task, task_warnings
from errandry.tasks.model import Task
from errandry_services.gateway import intake
from errandry_services.gateway.bodies import Paged
from errandry_services.gateway.callers import AnyKey, Author, Caller, Reader
from errandry_services.gateway.intake import answer
from errandry_services.gateway.sending import current_task

Document = Annotated[dict[str, Any], Body(description="A task file's content. `errandry tasks schema` describes it.")]

router = intake.router("tasks")


@router.get("/tasks", response_model=resources.Page[resources.TaskSummary])
async def list_tasks(caller: AnyKey, paging: Paged, language: str | None = None) -> Response:
    """The tasks in service, with their forms and actions."""
    db = caller.gateway.db
    found = await catalog.current_versions(db, caller.tenant, paging)
    return answer(
        found | {"items": [describe(await catalog.task_version(db, each), language) for each in found["items"]]}
    )


@router.get("/tasks/{name}", response_model=resources.TaskDetail)
async def get_task(caller: AnyKey, name: str, language: str | None = None) -> Response:
    """One task, with its file's content and any warnings."""
    return answer(await _detail(caller, await current_task(caller, name), language))


@router.get("/conversations/{conversation_id}/task", response_model=resources.TaskSummary)
async def get_conversation_task(caller: Reader, conversation_id: str, language: str | None = None) -> Response:
    """The version of the task that this conversation began with."""
    db = caller.gateway.db
    conversation = await conversations.brief(db, caller.tenant, conversation_id)
    return answer(
        describe(await catalog.task_version(db, conversation["task_version"]), language or conversation["language"])
    )


@router.post("/tasks", status_code=201, response_model=resources.TaskDetail)
async def create_task(caller: Author, document: Document) -> Response:
    """Adds a task for this tenant. 409 if it has one of that name."""
    task = await asyncio.to_thread(parse_task, document)
    await catalog.save_task(caller.gateway.db, caller.tenant, task, False, caller.once)
    return answer(await _detail(caller, task), 201)


@router.put("/tasks/{name}", response_model=resources.TaskDetail)
async def save_task(caller: Author, name: str, document: Document) -> Response:
    """Creates or replaces the tenant's task, which hides the folder's of that name. Open conversations keep theirs."""
    task = await asyncio.to_thread(parse_task, document)
    if task.name_for_system != name:
        raise ErrandryError("invalid_task", "name_for_system differs from the name in the URL. Make them the same.")
    await catalog.save_task(caller.gateway.db, caller.tenant, task, True, None)
    return answer(await _detail(caller, task))


@router.delete("/tasks/{name}", status_code=204)
async def delete_task(caller: Author, name: str) -> Response:
    """Deletes the tenant's own task. Open conversations go on."""
    if not await catalog.delete_task(caller.gateway.db, caller.tenant, name):
        await current_task(caller, name)
        raise Refused("task_in_folder")
    return Response(status_code=204)


async def _detail(caller: Caller, task: Task, language: str | None = None) -> Json:
    warnings = task_warnings(task)
    if task.tool_names:
        missing = set(task.tool_names).difference(await catalog.tool_names(caller.gateway.db))
        warnings += [
            f"tools: {name!r} is not in service, so turns will fail. Ask the operator for it."
            for name in sorted(missing)
        ]
    if task.model and task.model not in (DEFAULT_MODEL, *caller.gateway.settings.models):
        warnings.append(f"model: this gateway's settings have no model named {task.model!r}. Ask the operator for it.")
    return describe(task, language) | {"document": task.document, "warnings": warnings}
