"""Writes a conversation's export a piece at a time, so that none is ever held whole."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import TypeVar

from pydantic import BaseModel

from errandry.conversation.transcript_text import readable
from errandry.conversation.transcripts import Transcript
from errandry.formats import jsontext
from errandry.store import conversations, transcripts
from errandry_services.gateway.callers import Caller

Item = TypeVar("Item", bound=BaseModel)

_CHUNK_BYTES = 250_000
_ITEM_SECONDS = 0.00005


async def export_chunks(caller: Caller, conversation_id: str, as_text: bool) -> AsyncGenerator[bytes, None]:
    db = caller.gateway.db
    export = await transcripts.export(db, caller.tenant, conversation_id)
    pieces: list[bytes] = []
    size = 0
    async for piece in (_as_text if as_text else _as_json)(caller, export):
        if size > _CHUNK_BYTES:
            yield b"".join(pieces)
            await caller.share.wait_for_bytes(size, _ITEM_SECONDS * len(pieces))
            pieces, size = [], 0
        pieces.append(piece)
        size += len(piece)
    # After a deletion, what was read so far must not pass for the whole.
    await conversations.ensure_exists(db, caller.tenant, conversation_id)
    yield b"".join(pieces)


async def _as_json(caller: Caller, export: transcripts.Export) -> AsyncIterator[bytes]:
    lists: dict[str, AsyncIterator[BaseModel]] = {"messages": export.messages, "drafts": export.drafts}
    for place, (name, value) in enumerate(caller.sees(Transcript, export.head.model_dump()).items()):
        yield (b"," if place else b"{") + jsontext.dumps(name) + b":"
        if name not in lists:
            yield jsontext.dumps(value)
            continue
        separator = b""
        yield b"["
        async for item in lists[name]:
            if seen := caller.sees(type(item), item.model_dump()):
                yield separator + jsontext.dumps(seen)
                separator = b","
        yield b"]"
    yield b"}"


async def _as_text(caller: Caller, export: transcripts.Export) -> AsyncIterator[bytes]:
    head = Transcript.model_validate(caller.sees(Transcript, export.head.model_dump()))
    async for piece in readable(head, _seen(caller, export.messages), _seen(caller, export.drafts)):
        yield piece.encode()


async def _seen(caller: Caller, items: AsyncIterator[Item]) -> AsyncIterator[Item]:
    async for item in items:
        if seen := caller.sees(type(item), item.model_dump()):
            yield type(item).model_validate(seen)
