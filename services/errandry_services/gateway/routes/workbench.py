"""What an editor of tasks needs: a task's text, a check of it, and a trial before it is published."""

from typing import Annotated

from fastapi import Query, Response

from errandry import resources
from errandry.store import catalog, conversations
from errandry.tasks.findings import InvalidTask
from errandry.tasks.trees.graph import graph
from errandry_services.gateway import routing, task_checks
from errandry_services.gateway.bodies import NewConversation, NewTaskText, NewTrial, Paged, TextToCheck
from errandry_services.gateway.callers import AnyKey, Author
from errandry_services.gateway.operations.conversations import conversation_answer, conversation_row
from errandry_services.gateway.operations.task_texts import publisher, read_source, task_text
from errandry_services.gateway.operations.trials import unpublished_task
from errandry_services.gateway.routing import answer

Number = Annotated[int | None, Query(ge=1, lt=2**31, description="An entry of the task's history. Default: the last.")]

router = routing.router("workbench")


@router.get("/tasks/{name}/text", response_model=resources.TaskText)
async def get_task_text(caller: Author, name: str, number: Number = None) -> Response:
    """A task or a base, as text to edit. Only the operator's tenant sees the comments in the folder's files."""
    return answer(await task_text(caller, name, number))


@router.put("/tasks/{name}/text", response_model=resources.TaskText)
async def save_task_text(caller: Author, name: str, body: NewTaskText) -> Response:
    """As `PUT /v1/tasks/{name}`, but it keeps the text as written, and never overwrites somebody else's change.

    409 if the task's `revision` is no longer `base_revision`, unless it already has this very text.
    """
    source = await read_source(caller, body.text, name)
    edited = {name: body.base_revision}
    _, changes = await publisher(caller).publish([source], caller.idempotency, base_revisions=edited)
    saved = next(change for change in changes if change["name"] == name)
    fields = {field: saved[field] for field in ("name", "version", "revision", "is_base", "hides_file")}
    return answer(fields | {"text": body.text, "in_folder": False})


@router.post("/tasks/check", response_model=resources.TaskCheck)
async def check_task(caller: Author, body: TextToCheck) -> Response:
    """The errors and warnings that publishing this text would give. It stores nothing."""
    try:
        source = await read_source(caller, body.text, body.name or "")
        return answer(await publisher(caller).preview(source))
    except InvalidTask as error:
        return answer(task_checks.refused(error))


@router.post("/trials", status_code=201, response_model=resources.Conversation)
async def start_trial(caller: Author, body: NewTrial) -> Response:
    """A conversation that runs this text, checked as for publishing. Nothing goes into service or into a history.

    Going on with it takes the scope `use`. Its tools are the real ones. Webhooks get none of its events, but for
    `tool.started` of a tool that your backend runs, which has `trial: true`. It is deleted after 7 days.
    """
    served = await unpublished_task(caller, body.text)
    described = NewConversation(
        task=served.task.name_for_system, user=body.user, inputs=body.inputs, metadata=body.metadata
    )
    new = conversation_row(served, described)
    created = await conversations.create(caller.gateway.db, caller.tenant, new, caller.idempotency)
    return answer(await conversation_answer(caller, created), 201)


@router.get("/conversations/{conversation_id}/tree", response_model=resources.Tree)
async def get_conversation_tree(caller: AnyKey, conversation_id: str) -> Response:
    """The tree of the version that it runs, or of an assistant's task served last. With no tree, there are no nodes."""
    db = caller.gateway.db
    walk = await conversations.walk(db, caller.tenant, conversation_id)
    if tree := (await catalog.task_version(db, walk["version"])).tree:
        return answer(graph(tree) | {"current": walk["at"]})
    return answer({"start": None, "current": None, "nodes": [], "edges": []})


@router.get("/tools", response_model=resources.Page[resources.ToolSummary])
async def list_tools(caller: Author, paging: Paged) -> Response:
    """The tools that this tenant may name in its tasks."""
    return answer(await catalog.list_granted_tools(caller.gateway.db, caller.tenant, paging))
