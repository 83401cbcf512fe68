"""The task that a message's action or `use_task` is for: in an assistant's conversation, one of its tasks."""

from typing import NamedTuple

from errandry.conversation.context import CurrentDraft
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.store import catalog, conversations
from errandry.store.database import Database
from errandry.tasks.model import Task


class Addressed(NamedTuple):
    conversation: Json
    """Its summary."""
    task: Task
    draft: CurrentDraft | None
    use_task: str | None
    """What the store is to give the message's turn to."""


async def in_conversation(db: Database, tenant: str, conversation_id: str, use_task: str | None = None) -> Addressed:
    """The task that `use_task` names, or else the one that was served last. Raises `unknown_task`."""
    conversation = await conversations.summary_with_task(db, tenant, conversation_id, use_task)
    if use_task:
        own = await catalog.task_version(db, conversation["task_version"])
        _check(own, use_task, is_served=conversation["serving_version"] is not None)
    task = await catalog.task_version(db, conversation["serving_version"])
    draft = conversation["draft"] and from_row(CurrentDraft, conversation["draft"])
    return Addressed(conversation, task, draft, use_task or conversation["current_task"])


async def at_start(db: Database, tenant: str, own: Task, use_task: str | None) -> Task:
    """The same, for the first message of a conversation on `own`."""
    if not use_task:
        return own
    found = await catalog.current_version(db, tenant, use_task) if own.tasks else {"version": own.version}
    task = await catalog.task_version(db, found["version"]) if found else None
    _check(own, use_task, is_served=task is not None and not task.tasks)
    return task or own


async def trial_version(db: Database, tenant: str, source: Json, task: str) -> Json | None:
    """A trial that hands off to its own task stays on its text. Returns that as `catalog.current_version` would."""
    if not (source["trial"] and task == source["task"]):
        return None
    origin = await conversations.origin(db, tenant, source["id"])
    return {"version": origin["task_version"], "own": origin["own"]}


def _check(own: Task, name: str, is_served: bool) -> None:
    names = own.tasks or (own.name_for_system,)
    if name not in names:
        fix = did_you_mean(name, names) or " Name one of its `tasks`, or leave it out."
        detail = f"use_task: {quoted(name)} is not a task of {quoted(own.name_for_system)}.{fix}"
        raise ErrandryError("unknown_task", detail)
    if not is_served:
        raise ErrandryError("unknown_task", f"use_task: {quoted(name)} is not in service. Push it, or name another.")
