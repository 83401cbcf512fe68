"""Accepts a message, in an existing conversation or a new one."""

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.runtime import tracing
from errandry.store import Refused, addressing, conversations, drafts, turns
from errandry.tasks.actions import Handoff, resolve_action
from errandry_services.gateway.bodies import MessageWithFacts, NewConversation, NewMessage, PushedMessage
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.attachments import attachment_fields
from errandry_services.gateway.operations.conversations import (
    conversation_row,
    current_task,
    existing_conversation,
    with_cursor,
)

MAX_UNANSWERED = 50
"""How many of a token's messages may wait for a reply, so that one end user cannot fill the tenant's backlog."""


async def send(caller: Caller, conversation_id: str, body: NewMessage, client_id: str | None = None) -> Json:
    """Returns a `resources.Accepted`. A message with a `client_id` is stored once, however late it is sent again."""
    db, text, use_task = caller.gateway.db, body.text or "", body.use_task
    if body.action or use_task:
        conversation, task, draft, use_task = await addressing.in_conversation(
            db, caller.tenant, conversation_id, use_task
        )
    restore = None
    if body.action:
        if version := body.action.draft_version:
            draft = await drafts.read(db, conversation_id, task.name_for_system, version)
            restore = {"version": version, "by_token": caller.principal.is_token}
        action = resolve_action(task, body.action.name, body.action.arguments, draft, conversation["language"])
        if isinstance(action, Handoff):
            return await _hand_off(caller, conversation, action, body)
        text = action.text
    message = message_row(caller, body, text) | {"client_id": client_id, "use_task": use_task}
    if restore:
        message["restore"] = restore
    if body.if_busy == "interrupt":
        message["shown"] = await text_so_far(caller, conversation_id)
    backlog = caller.gateway.settings.limits.queued_turns
    return with_cursor(await turns.accept(db, caller.tenant, conversation_id, message, backlog, caller.idempotency))


async def push(caller: Caller, body: PushedMessage) -> Json:
    """As `send`, to the conversation with this external id, which is created on first use."""
    while True:
        try:
            if conversation_id := await existing_conversation(caller, body):
                return await send(caller, conversation_id, body.message)
            return await send_first(caller, body, body.message)
        except Refused as refused:
            # Another request has just created or deleted it. A token's own conversation is never replaced.
            if refused.code not in ("external_id_taken", "conversation_not_found") or caller.principal.is_token:
                raise


async def send_first(caller: Caller, new: NewConversation, body: NewMessage) -> Json:
    """As `send`, to a new conversation. A message that is refused leaves none."""
    served = await current_task(caller, new.task)
    task = await addressing.at_start(caller.gateway.db, caller.tenant, served.task, body.use_task)
    if body.action and body.action.draft_version:
        raise Refused("draft_not_found")
    text = resolve_action(task, body.action.name, body.action.arguments, None).text if body.action else body.text
    return await _begin(caller, conversation_row(served, new), message_row(caller, body, text or ""))


async def text_so_far(caller: Caller, conversation_id: str) -> Json | None:
    """The text that the running turn has streamed so far, for the store to keep if it is cancelled."""
    gateway = caller.gateway
    stream = (await conversations.events_after(gateway.db, caller.tenant, conversation_id, 0, 0))["stream"]
    return {"stream": stream, "partial": await gateway.bus.partial(conversation_id, stream)} if stream else None


def check_length(caller: Caller, text: str | None) -> None:
    if len(text or "") > (limit := caller.gateway.settings.limits.message_chars):
        detail = f"The text is longer than {limit:,} characters (limits.message_chars). Shorten it."
        raise ErrandryError("message_too_long", detail)


async def _hand_off(caller: Caller, source: Json, action: Handoff, body: NewMessage) -> Json:
    if caller.principal.is_token:
        raise ErrandryError("forbidden", "This action starts another conversation, which a token may not. Use a key.")
    message = message_row(caller, body, action.text)
    return await _begin(
        caller, *await addressing.hand_off(caller.gateway.db, caller.tenant, source, action.task, message)
    )


async def _begin(caller: Caller, new: Json, message: Json) -> Json:
    backlog = caller.gateway.settings.limits.queued_turns
    return with_cursor(await turns.push(caller.gateway.db, caller.tenant, new, message, backlog, caller.idempotency))


def message_row(caller: Caller, body: NewMessage, text: str) -> Json:
    check_length(caller, body.text)
    if caller.principal.is_token and (body.role != "user" or body.metadata is not None):
        what = "give a message `metadata`" if body.role == "user" else f"send a message with the role `{body.role}`"
        raise ErrandryError(
            "forbidden", f"A token is the user, and cannot {what}. Send it from your backend, with a key."
        )
    action = body.action.name if body.action else None
    return {
        **body.model_dump(include={"role", "reply", "metadata", "debounce_s", "transcribed", "if_busy", "use_task"}),
        **({"facts": body.facts} if isinstance(body, MessageWithFacts) else {}),
        **(attachment_fields(caller, body.attachments) if body.attachments else {}),
        "text": text,
        "action": action,
        "trace": tracing.traceparent(),
        "max_unanswered": MAX_UNANSWERED if caller.principal.is_token else None,
    }
