"""Sending messages, and reading them back."""

from typing import Annotated

from fastapi import Query, Response

from errandry import resources
from errandry.conversation.cursors import Cursor
from errandry.store import conversations, exchanges
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import NewMessage, Paged, PushedMessage
from errandry_services.gateway.callers import Backend, Participant, Reader
from errandry_services.gateway.operations.messages import push, send
from errandry_services.gateway.routing import answer

router = routing.router("messages")


@router.post("/conversations/{conversation_id}/messages", status_code=202, response_model=resources.Accepted)
async def send_message(caller: Participant, conversation_id: str, body: NewMessage) -> Response:
    """Once this answers 202, the message is in Postgres, and its turn, if any, will reach one terminal event."""
    return answer(await send(caller, conversation_id, body), 202)


@router.post("/messages", status_code=202, response_model=resources.Accepted)
async def push_message(caller: Backend, body: PushedMessage) -> Response:
    """Sends to the conversation with your `external_id`, and creates it on first use."""
    return answer(await push(caller, body), 202)


@router.get("/conversations/{conversation_id}/messages", response_model=resources.Page[resources.Message])
async def list_messages(caller: Reader, conversation_id: str, paging: Paged) -> Response:
    """Oldest first, each reply after the message that it answers."""
    return answer(await conversations.messages(caller.gateway.db, caller.tenant, conversation_id, paging))


@router.get("/conversations/{conversation_id}/exchanges", response_model=resources.Page[resources.Exchange])
async def list_exchanges(
    caller: Backend,
    conversation_id: str,
    paging: Paged,
    first: Annotated[int, Query(ge=0, lt=2**31, description="The lowest `number` to list.")] = 0,
) -> Response:
    """The messages together with their turns, newest first, so that a long thread can be read from its end."""
    found = await exchanges.newest_first(caller.gateway.db, caller.tenant, conversation_id, first, paging)
    for exchange in found["items"]:
        stream = exchange.pop("stream")
        exchange["cursor"] = str(Cursor(conversation_id, stream - 1)) if stream else None
    return answer(found)
