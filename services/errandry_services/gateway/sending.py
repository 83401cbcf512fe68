"""From a request's body to a stored conversation or an accepted message."""

from errandry import tracing
from errandry.cursors import Cursor
from errandry.effects import Json
from errandry.errors import ErrandryError
from errandry.faults import did_you_mean, quoted
from errandry.situation import Draft
from errandry.store import Refused, catalog, conversations, turns
from errandry.tasks.actions import Handoff, resolve_action
from errandry.tasks.forms import check_inputs
from errandry.tasks.model import Task
from errandry_services.gateway.bodies import NewConversation, NewMessage, PushedMessage, UserProfile
from errandry_services.gateway.callers import Caller


async def current_task(caller: Caller, name: str) -> Task:
    db = caller.gateway.db
    if version := await catalog.current_version(db, caller.tenant, name):
        return await catalog.task_version(db, version)
    if fault := caller.gateway.folder.faults.get(name):
        raise ErrandryError("task_not_found", f"The file of the task {quoted(name)} is broken. {fault}")
    cure = did_you_mean(name, await catalog.task_names(db, caller.tenant)) or " GET /v1/tasks lists them."
    raise ErrandryError("task_not_found", f"No task is named {quoted(name)}.{cure}")


def conversation_row(task: Task, body: NewConversation) -> Json:
    user = body.user or UserProfile()
    return {
        "external_id": body.external_id,
        "task": task.name_for_system,
        "task_version": task.version,
        "user": user.model_dump(exclude_none=True),
        "inputs": check_inputs(task, body.inputs, user.language),
        "metadata": body.metadata or {},
    }


async def send(caller: Caller, conversation_id: str, body: NewMessage) -> Json:
    """Answers as `resources.Accepted`."""
    db, text = caller.gateway.db, body.text or ""
    if body.action:
        conversation = await conversations.brief(db, caller.tenant, conversation_id)
        task = await catalog.task_version(db, conversation["task_version"])
        draft = conversation["draft"] and Draft(**conversation["draft"])
        action = resolve_action(task, body.action.name, body.action.arguments, draft, conversation["language"])
        if isinstance(action, Handoff):
            return await _hand_off(caller, conversation, action, body)
        text = action.text
    message = _message(caller, body, text)
    if body.if_busy == "interrupt":
        message["shown"] = await shown(caller, conversation_id)
    backlog = caller.gateway.settings.limits.queued_turns
    return with_cursor(await turns.accept(db, caller.tenant, conversation_id, message, backlog, caller.once))


async def push(caller: Caller, body: PushedMessage) -> Json:
    """As `send`, to the conversation with this external id, which is created on first use."""
    if existing := await conversations.by_external_id(caller.gateway.db, caller.tenant, body.external_id):
        if existing["task"] != body.task:
            raise Refused("task_mismatch")
        return await send(caller, existing["id"], body)
    task = await current_task(caller, body.task)
    text = resolve_action(task, body.action.name, body.action.arguments, None).text if body.action else body.text
    return await _begin(caller, conversation_row(task, body), _message(caller, body, text or ""))


async def shown(caller: Caller, conversation_id: str) -> Json | None:
    """The text that the running turn has streamed so far, for the store to keep if it is cancelled."""
    gateway = caller.gateway
    stream = (await conversations.events_after(gateway.db, caller.tenant, conversation_id, 0, 0))["stream"]
    return {"stream": stream, "partial": await gateway.bus.partial(conversation_id, stream)} if stream else None


def with_cursor(answer: Json) -> Json:
    answer["cursor"] = str(Cursor(answer.get("conversation_id") or answer["id"], answer.pop("sequence")))
    return answer


def check_length(caller: Caller, text: str | None) -> None:
    if len(text or "") > (limit := caller.gateway.settings.limits.message_chars):
        detail = f"The text is longer than {limit:,} characters (limits.message_chars). Shorten it."
        raise ErrandryError("message_too_long", detail)


async def _hand_off(caller: Caller, source: Json, action: Handoff, body: NewMessage) -> Json:
    if caller.holder.conversation_id:
        raise ErrandryError("forbidden", "This action starts another conversation, which a token may not. Use a key.")
    task = await current_task(caller, action.task)
    new = NewConversation(task=action.task, user=source["user"], metadata=source["metadata"])
    return await _begin(caller, conversation_row(task, new), _message(caller, body, action.text) | {"action": None})


async def _begin(caller: Caller, new: Json, message: Json) -> Json:
    backlog = caller.gateway.settings.limits.queued_turns
    return with_cursor(await turns.push(caller.gateway.db, caller.tenant, new, message, backlog, caller.once))


def _message(caller: Caller, body: NewMessage, text: str) -> Json:
    check_length(caller, body.text)
    action = body.action.name if body.action else None
    return {
        "text": text,
        "action": action,
        "transcribed": body.transcribed,
        "if_busy": body.if_busy,
        "trace": tracing.traceparent(),
    }
