"""The task that a message is for: its conversation's, one of an assistant's, or that of a conversation it opens."""

from typing import NamedTuple

from errandry.conversation.context import CurrentDraft
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.store import catalog, conversations
from errandry.store.database import Database
from errandry.tasks.forms import check_inputs
from errandry.tasks.model import Task
from errandry.tasks.stored import version_row


class ServedTask(NamedTuple):
    task: Task
    own: bool
    """Whether the tenant wrote it, and not the operator."""
    is_published: bool = True
    """Otherwise a conversation on it is a trial."""

    def new_conversation(self, user: Json, inputs: Json | None, metadata: Json) -> Json:
        """The row of a conversation on this task. Raises if `inputs` do not fit its form."""
        return {
            "task": self.task.name_for_system,
            "task_version": self.task.version,
            "own_task": self.own,
            "user": user,
            "inputs": check_inputs(self.task, inputs, user.get("language")),
            "metadata": metadata,
            **({} if self.is_published else {"trial": True, "unpublished": version_row(self.task)}),
        }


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


async def hand_off(db: Database, tenant: str, source: Json, name: str, message: Json) -> tuple[Json, Json]:
    """The conversation that an action of `source` opens on the task `name`, and its first message.

    A trial hands off to a trial, which stays on its text if the task is its own.
    """
    if source["trial"] and name == source["task"]:
        origin = await conversations.origin(db, tenant, source["id"])
        served = ServedTask(await catalog.task_version(db, origin["task_version"]), origin["own"])
    else:
        served = await in_service(db, tenant, name)
    new = served.new_conversation(source["user"], None, source["metadata"])
    return new | {"trial": source["trial"]}, message | {"action": None, "use_task": None}


async def find_task(db: Database, tenant: str, name: str) -> ServedTask | None:
    found = await catalog.current_version(db, tenant, name)
    return ServedTask(await catalog.task_version(db, found["version"]), found["own"]) if found else None


async def in_service(db: Database, tenant: str, name: str) -> ServedTask:
    """The task that an action or a schedule names. The error names no other task, since a token may read it."""
    if served := await find_task(db, tenant, name):
        return served
    raise ErrandryError("task_not_found", f"The task {quoted(name)} is not in service. Push it, or name another.")


def _check(own: Task, name: str, is_served: bool) -> None:
    names = own.tasks or (own.name_for_system,)
    if name not in names:
        fix = did_you_mean(name, names) or " Name one of its `tasks`, or leave it out."
        detail = f"use_task: {quoted(name)} is not a task of {quoted(own.name_for_system)}.{fix}"
        raise ErrandryError("unknown_task", detail)
    if not is_served:
        raise ErrandryError("unknown_task", f"use_task: {quoted(name)} is not in service. Push it, or name another.")
