"""Finds a tenant's tasks and bases, and reads their text."""

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.formats.jsontext import Json
from errandry.store import catalog
from errandry.tasks.inheritance import Source
from errandry_services.gateway import task_checks
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.publishing import Publisher


def publisher(caller: Caller) -> Publisher:
    gateway = caller.gateway
    return Publisher(gateway.db, gateway.settings, caller.tenant, caller.share, caller.principal.name)


async def read_source(caller: Caller, text: str, name: str = "") -> Source:
    """`name` is the one that it is to be saved under. Raises `invalid_task`."""
    return await caller.share.in_child(task_checks.text_source, text, name)


async def is_own(caller: Caller, name: str) -> bool:
    """Whether the task or base is the tenant's, and not the folder's. Raises `task_not_found`."""
    db = caller.gateway.db
    if entry := await catalog.entry(db, caller.tenant, name, with_bases=True):
        return bool(entry["own"])
    fix = (
        did_you_mean(name, await catalog.task_names(db, caller.tenant, with_bases=True)) or " GET /v1/tasks lists them."
    )
    raise ErrandryError("task_not_found", f"No task is named {quoted(name)}.{fix}")


async def task_text(caller: Caller, name: str, number: int | None) -> Json:
    """A `resources.TaskText`, of the history's entry with that `number` or else of the newest."""
    if not (found := await catalog.task_text(caller.gateway.db, caller.tenant, name, number)):
        await is_own(caller, name)
        raise not_in_history("number", number)
    if document := found.pop("document"):
        found["text"] = await caller.share.in_child(task_checks.rendered, document)
    return found


def not_in_history(field: str, value: object) -> ErrandryError:
    fix = "GET /v1/tasks/{name}/versions lists those that are kept."
    return ErrandryError("invalid_request", f"{field}: {quoted(value)} is not in the task's history. {fix}")
