"""A conversation's events, as a stream that can be resumed."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from fastapi import Header, Query, Response

from errandry.conversation.cursors import Cursor
from errandry_services.gateway import routing
from errandry_services.gateway.callers import Caller, Reader
from errandry_services.gateway.sse import HEARTBEAT, EventStream, data_line
from errandry_services.gateway.streaming import follow

router = routing.router("events")


@router.get("/conversations/{conversation_id}/events", response_class=EventStream)
async def stream_events(
    caller: Reader,
    conversation_id: str,
    after: Annotated[str | None, Query(description="A cursor. Unset: from the beginning.")] = None,
    last_event_id: Annotated[str | None, Header(description="Counts instead of `after`.")] = None,
    token: Annotated[str | None, Query(description="A `read` token, for a client that can send no header.")] = None,
) -> Response:
    """Server-sent events. The stream stays open; resuming from the last `id` misses nothing and repeats nothing."""
    given = last_event_id or after
    return EventStream(_frames(caller, Cursor.parse(conversation_id, given) if given else Cursor(conversation_id)))


async def _frames(caller: Caller, cursor: Cursor) -> AsyncGenerator[bytes, None]:
    async with aclosing(follow(caller, cursor)) as batches:
        async for batch in batches:
            frames = [
                f"id: {at}\nevent: {event['type']}\n".encode() + data_line(encoded) for at, event, encoded in batch
            ]
            yield b"".join(frames) or HEARTBEAT
