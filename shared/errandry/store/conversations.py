"""Conversations, their messages and their events."""

from collections.abc import Sequence
from typing import Any

from errandry.effects import Json
from errandry.store.database import Database, Once, Refused
from errandry.store.pages import Paging, newest_first, page

OWN = "SELECT id FROM conversations WHERE id = %(id)s AND tenant = %(tenant)s"
"""Selects a conversation's id, but only for its tenant."""


async def create(db: Database, tenant: str, new: Json, once: Once | None, history: Json | None = None) -> Json:
    created: Json = await db.change("create_conversation", once, tenant=tenant, new=new, history=history)
    return created


async def read(db: Database, tenant: str, conversation_id: str, selection: str = "conversation_view(c)") -> Any:
    found = await db.value(
        f"SELECT {selection} FROM conversations c WHERE id = %(id)s AND tenant = %(tenant)s",
        id=conversation_id,
        tenant=tenant,
    )
    if found is None:
        raise Refused("conversation_not_found")
    return found


async def brief(db: Database, tenant: str, conversation_id: str) -> Json:
    """A conversation's summary and its draft, without the inputs, which may hold images."""
    selection = """conversation_summary(c) || jsonb_build_object('draft', (
        SELECT jsonb_build_object('version', version, 'title', title, 'text', text)
        FROM current_draft(c.id) WHERE version IS NOT NULL))"""
    found: Json = await read(db, tenant, conversation_id, selection)
    return found


async def find(db: Database, tenant: str, filters: Json, paging: Paging) -> Json:
    return await newest_first(db, "conversations", "conversation_summary", {"tenant": tenant, **filters}, paging)


async def by_external_id(db: Database, tenant: str, external_id: str) -> Json | None:
    found: Json | None = await db.value(
        "SELECT json_build_object('id', id, 'task', task) FROM conversations"
        " WHERE tenant = %(tenant)s AND external_id = %(external_id)s",
        tenant=tenant,
        external_id=external_id,
    )
    return found


async def ensure_exists(db: Database, tenant: str, conversation_id: str) -> None:
    await read(db, tenant, conversation_id, "to_json(true)")


async def messages(db: Database, tenant: str, conversation_id: str, paging: Paging) -> Json:
    exchange, place = paging.numbers(2)
    rows = f"""SELECT message_view(m) AS item, exchange || '-' || place AS key FROM messages m
        WHERE conversation_id = ({OWN}) AND (exchange, place) > (%(exchange)s, %(place)s) ORDER BY exchange, place"""
    found = await page(db, rows, paging, id=conversation_id, tenant=tenant, exchange=exchange, place=place)
    if not found["items"]:
        await ensure_exists(db, tenant, conversation_id)
    return found


async def events_after(db: Database, tenant: str, conversation_id: str, sequence: int, limit: int) -> Json:
    """`events`, the `last_sequence` that exists, and the `turn_id` and `stream` of the attempt under way."""
    found: Json | None = await db.call(
        "events_after", tenant=tenant, conversation=conversation_id, sequence=sequence, limit=limit
    )
    if found is None:
        raise Refused("conversation_not_found")
    return found


async def last_sequences(db: Database, conversation_ids: Sequence[str]) -> dict[str, int]:
    """Conversations that no longer exist are left out."""
    found: dict[str, int] | None = await db.value(
        """SELECT json_object_agg(id, coalesce((SELECT max(sequence) FROM events WHERE conversation_id = id), 0))
        FROM conversations WHERE id = ANY (string_to_array(%(ids)s, ',')::uuid[])""",
        ids=",".join(conversation_ids),
    )
    return found or {}


async def delete(db: Database, tenant: str, conversation_id: str) -> list[str]:
    """Returns the ids of the turns that were running."""
    running: list[str] = await db.change("delete_conversation", tenant=tenant, conversation=conversation_id)
    return running
