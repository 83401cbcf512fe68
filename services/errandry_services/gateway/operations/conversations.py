"""Finds or prepares the conversation that a request describes."""

from errandry.conversation.cursors import Cursor
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.formats.jsontext import Json
from errandry.formats.schemas import same_json
from errandry.store import Refused, catalog, conversations
from errandry.store.addressing import ServedTask, find_task
from errandry_services.gateway.bodies import NewConversation, UserProfile
from errandry_services.gateway.callers import Caller


async def current_task(caller: Caller, name: str, hint: str = " GET /v1/tasks lists them.") -> ServedTask:
    """Raises `task_not_found`, which ends with `hint` if no task has a name like this."""
    db = caller.gateway.db
    if served := await find_task(db, caller.tenant, name):
        return served
    if diagnostic := caller.gateway.folder.diagnostics.get(name):
        raise ErrandryError("task_not_found", f"The file of the task {quoted(name)} is broken. {diagnostic}")
    if await catalog.entry(db, caller.tenant, name, with_bases=True):
        raise ErrandryError("task_not_found", f"{quoted(name)} is only a base for `extends`, and is not served.")
    fix = did_you_mean(name, await catalog.task_names(db, caller.tenant)) or hint
    raise ErrandryError("task_not_found", f"No task is named {quoted(name)}.{fix}")


def conversation_row(served: ServedTask, body: NewConversation) -> Json:
    user = (body.user or UserProfile()).model_dump(exclude_none=True)
    row = served.new_conversation(user, body.inputs, body.metadata or {})
    return row | {"external_id": body.external_id, "wanted_version": body.task_version}


async def existing_conversation(caller: Caller, body: NewConversation) -> str | None:
    """The id of the conversation with this external id. Refuses if it is not the one that `body` describes."""
    user = body.user and body.user.model_dump(exclude_none=True)
    parts = {"user": user, "inputs": body.inputs, "metadata": body.metadata}
    given = {name: part for name, part in parts.items() if part}
    if given and caller.principal.is_token:
        raise ErrandryError("forbidden", f"A token cannot give `{min(given)}`. The backend sets it, with a key.")
    found = await conversations.by_external_id(caller.gateway.db, caller.tenant, body.external_id or "", given)
    if not found:
        return None
    caller.check_conversation(found["id"])
    if found["task"] != body.task:
        raise Refused("task_mismatch")
    for part, fields in given.items():
        for name, value in fields.items():
            stored = found[part].get(name)
            if not (same_json(value, stored) or (stored is None and _is_blank(value))):
                raise ErrandryError(
                    "conversation_mismatch",
                    f"The conversation with this external_id has another value of {quoted(name)} in `{part}`, "
                    "and nothing was stored. Leave that out, PATCH the conversation, or use another external_id.",
                )
    return str(found["id"])


def with_cursor(answer: Json) -> Json:
    answer["cursor"] = str(Cursor(answer.get("conversation_id") or answer["id"], answer.pop("sequence")))
    return answer


async def conversation_answer(caller: Caller, conversation: Json) -> Json:
    task = await catalog.task_version(caller.gateway.db, conversation["task_version"])
    return with_cursor(conversation) | {"greeting": task.greeting}


def _is_blank(value: object) -> bool:
    """A form's fields that are left blank are not stored."""
    return value == [] or (isinstance(value, str) and not value.strip())
