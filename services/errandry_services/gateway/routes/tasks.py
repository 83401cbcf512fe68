"""Tasks: those of the operator's folder, which every tenant sees, and a tenant's own."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Body, Response

from errandry import resources
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, listing, quoted
from errandry.formats.jsontext import Json
from errandry.settings.root import DEFAULT_MODEL
from errandry.store import Refused, catalog, conversations, inventory
from errandry.tasks.display import describe
from errandry.tasks.loading import parse_task, task_warnings
from errandry.tasks.model import Task
from errandry.tasks.trees.checks import misspelt_argument
from errandry.tasks.trees.model import ToolNode
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Paged
from errandry_services.gateway.callers import AnyKey, Author, Caller, Reader
from errandry_services.gateway.operations.conversations import current_task
from errandry_services.gateway.routing import answer

TaskBody = Annotated[dict[str, Any], Body(description="A task file's content. `errandry tasks schema` describes it.")]

router = routing.router("tasks")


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
    (task, own), db = await current_task(caller, name), caller.gateway.db
    detail = _detail(caller, task, language)
    if task.tool_names:
        usable = await (catalog.granted_tools(db, caller.tenant) if own else inventory.tool_names(db))
        detail["warnings"] += [_missing_tool(name, ()) for name in task.tool_names if name not in usable]
    return answer(detail)


@router.get("/conversations/{conversation_id}/task", response_model=resources.TaskSummary)
async def get_conversation_task(caller: Reader, conversation_id: str, language: str | None = None) -> Response:
    """The version of the task that this conversation began with."""
    db = caller.gateway.db
    conversation = await conversations.summary_with_draft(db, caller.tenant, conversation_id)
    task, language = await catalog.task_version(db, conversation["task_version"]), language or conversation["language"]
    described = describe(task, language)
    if caller.principal.is_token:  # The usual description can fall back to text that is meant for the model.
        described["description"] = task.display(language).definition_for_user or ""
    return answer(described)


@router.post("/tasks", status_code=201, response_model=resources.TaskDetail)
async def create_task(caller: Author, document: TaskBody) -> Response:
    """Adds a task for this tenant. 409 if it has one of that name."""
    task = await _servable(caller, document)
    await catalog.save_task(caller.gateway.db, caller.tenant, task, False, caller.idempotency)
    return answer(_detail(caller, task), 201)


@router.put("/tasks/{name}", response_model=resources.TaskDetail)
async def save_task(caller: Author, name: str, document: TaskBody) -> Response:
    """Creates or replaces the tenant's task, hiding a folder task of that name. Conversations keep their version."""
    task = await _servable(caller, document)
    if task.name_for_system != name:
        raise ErrandryError("invalid_task", "name_for_system differs from the name in the URL. Make them the same.")
    await catalog.save_task(caller.gateway.db, caller.tenant, task, True, None)
    return answer(_detail(caller, task))


@router.delete("/tasks/{name}", status_code=204)
async def delete_task(caller: Author, name: str) -> Response:
    """Deletes the tenant's own task. Open conversations go on, and its text is deleted with the last of them."""
    if not await catalog.delete_task(caller.gateway.db, caller.tenant, name):
        await current_task(caller, name)
        raise Refused("task_in_folder")
    return Response(status_code=204)


async def _servable(caller: Caller, document: Json) -> Task:
    """Parses the task, and refuses a tool or model that the tenant cannot use, without revealing other tools."""
    task = await asyncio.to_thread(parse_task, document)
    tools = await catalog.granted_tools(caller.gateway.db, caller.tenant) if task.tool_names else {}
    diagnostics = [_missing_tool(name, tools) for name in task.tool_names if name not in tools]
    for name, node in task.tree.nodes.items() if task.tree else ():
        if isinstance(node, ToolNode) and (misspelt := misspelt_argument(node, tools.get(node.tool, {}))):
            diagnostics.append(f"tree.nodes.{name}: {misspelt}")
    if caller.gateway.settings.profiles:  # Otherwise only the workers know the models.
        diagnostics += _unknown_model(caller, task)
    if diagnostics:
        raise ErrandryError("invalid_task", listing(diagnostics))
    return task


def _missing_tool(name: str, usable: Iterable[str]) -> str:
    fix = did_you_mean(name, usable) or " Ask the operator for the tool, with this tenant in its `tenants`."
    return f"tools: {quoted(name)} is not in service, or not granted to this tenant.{fix}"


def _unknown_model(caller: Caller, task: Task) -> list[str]:
    models = [DEFAULT_MODEL, *caller.gateway.settings.models]
    if not task.model or task.model in models:
        return []
    fix = did_you_mean(task.model, models) or " Ask the operator for it."
    return [f"model: this gateway's settings have no model named {quoted(task.model)}.{fix}"]


def _detail(caller: Caller, task: Task, language: str | None = None) -> Json:
    warnings = task_warnings(task) + _unknown_model(caller, task)
    return describe(task, language) | {"document": task.document, "warnings": warnings}
