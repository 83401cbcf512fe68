"""Conversations: create, read, list, change and delete them, and issue tokens for them."""

from fastapi import Response

from errandry import resources
from errandry.store import Refused, conversations, keys
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import ConversationChanges, NewConversation, NewToken, Paged
from errandry_services.gateway.callers import Backend, Reader
from errandry_services.gateway.operations.conversations import (
    conversation_answer,
    conversation_row,
    current_task,
)
from errandry_services.gateway.operations.deletions import Deletion
from errandry_services.gateway.operations.messages import text_so_far
from errandry_services.gateway.routing import answer

router = routing.router("conversations")


@router.post("/conversations", status_code=201, response_model=resources.Conversation)
async def create_conversation(caller: Backend, body: NewConversation) -> Response:
    """Starts no turn. Unless told to follow the `latest`, it keeps the task's version that is in service now."""
    new = conversation_row(await current_task(caller, body.task), body)
    created = await conversations.create(caller.gateway.db, caller.tenant, new, caller.idempotency)
    return answer(await conversation_answer(caller, created), 201)


@router.get("/conversations", response_model=resources.Page[resources.ConversationSummary])
async def list_conversations(
    caller: Backend, paging: Paged, external_id: str | None = None, user_id: str | None = None, task: str | None = None
) -> Response:
    """Newest first."""
    filters = {"external_id": external_id, "user_id": user_id, "task": task}
    return answer(await conversations.find(caller.gateway.db, caller.tenant, filters, paging))


@router.get("/conversations/{conversation_id}", response_model=resources.Conversation)
async def get_conversation(caller: Reader, conversation_id: str) -> Response:
    """The conversation as it stands, with the `cursor` from which its events go on."""
    return answer(
        await conversation_answer(caller, await conversations.read(caller.gateway.db, caller.tenant, conversation_id))
    )


@router.patch("/conversations/{conversation_id}", response_model=resources.Conversation)
async def update_conversation(caller: Backend, conversation_id: str, body: ConversationChanges) -> Response:
    """Changes what is given. A pause cancels open turns. A new version waits until a tree's walk has ended."""
    changes = {name: value for name, value in body.model_dump(exclude_unset=True).items() if value is not None}
    if "language" in body.model_fields_set:
        changes["user"] = changes.get("user", {}) | {"language": changes.pop("language", None)}
    if body.reply:
        changes["queued_turns"] = caller.gateway.settings.limits.queued_turns
    shown = await text_so_far(caller, conversation_id) if body.paused else None
    db = caller.gateway.db
    updated = await conversations.update(db, caller.tenant, conversation_id, changes, shown, caller.idempotency)
    return answer(await conversation_answer(caller, updated))


@router.delete("/conversations/{conversation_id}", status_code=204)
async def delete_conversation(caller: Backend, conversation_id: str) -> Response:
    """Deletes it from Postgres and Redis, and closes its model call and its streams. Its approvals leave a record."""
    if not await Deletion(caller, "conversation").delete([conversation_id]):
        raise Refused("conversation_not_found")
    return Response(status_code=204)


@router.post("/conversations/{conversation_id}/tokens", status_code=201, response_model=resources.Token)
async def create_token(caller: Backend, conversation_id: str, body: NewToken | None = None) -> Response:
    """A short-lived bearer token for this conversation alone. A `read` one also works as `?token=` on its events."""
    wanted, db = body or NewToken(), caller.gateway.db
    issuer = keys.Issuer(caller.principal.secret, caller.principal.key_id)
    return answer(
        await keys.issue_token(
            db, caller.tenant, conversation_id, issuer, wanted.access, wanted.ttl_s, caller.idempotency
        ),
        201,
    )
