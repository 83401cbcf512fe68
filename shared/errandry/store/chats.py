"""The requests of OpenAI's protocol, by which a history is matched to its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey


@dataclass(frozen=True, slots=True)
class Chat:
    """Whose request it is."""

    task: str
    user_id: str | None
    id: str
    """The id that the client gave, or ''."""
    conversation_id: str | None
    """The same, if it has the form of a conversation's id."""
    continues_named: bool
    """Whether the conversation with that id goes on, whatever history the request has."""
    by_token: bool

    @property
    def is_identified(self) -> bool:
        return bool(self.user_id or self.id)


@dataclass(frozen=True, slots=True)
class ChatRequest:
    chat: Chat
    request: str
    history: str
    """These two are hashes, as in the table."""
    after: str | None
    """The stored request that it follows."""
    has_reply: bool
    """Whether the history has any of that request's reply."""
    is_retry: bool
    context: str | None
    messages: list[Json]
    """Its new messages, as `append_message` takes them."""


async def find(db: Database, chat: Chat, points: Sequence[Json]) -> Json | None:
    """The `id` of the stored request that has the first of `points`, and that point's `index`."""
    found: Json | None = await db.call(
        "find_request", points=list(points), chat=chat.id, named=chat.conversation_id, is_identified=chat.is_identified
    )
    return found


async def is_quoted(db: Database, tenant: str, chat: Chat, text: str) -> bool:
    found: bool = await db.call(
        "quotes_chat",
        tenant=tenant,
        chat=chat.id,
        named=chat.conversation_id,
        user=chat.user_id,
        task=chat.task,
        text=text,
    )
    return found


async def accept(
    db: Database,
    tenant: str,
    request: ChatRequest,
    new: Json,
    history: Json,
    backlog: int,
    idempotency: IdempotencyKey | None,
) -> Json:
    """Returns what `request_view` gives. `history` is imported if the request opens a conversation or a fork."""
    accepted: Json = await db.change(
        "accept_request", idempotency, tenant=tenant, request=request, new=new, history=history, queued_turns=backlog
    )
    for conversation_id in accepted.get("left", ()):
        await db.change("leave_branch", tenant=tenant, conversation=conversation_id)
    return accepted


async def finish(db: Database, request_id: str, reply: str, shown_until: datetime) -> None:
    await db.call("finish_request", id=request_id, reply=reply, shown_until=shown_until)


async def close_to_retries(db: Database, request: str) -> None:
    """A new request with this hash has been refused, so the retries that follow are not those of an answered one."""
    await db.value(
        """UPDATE chat_requests SET takes_retries = false WHERE request = %(request)s AND takes_retries
        AND id > id_at(now() - interval '1 day') AND shown_until IS NOT NULL RETURNING to_json(true)""",
        request=request,
    )
