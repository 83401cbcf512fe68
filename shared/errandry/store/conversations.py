"""Conversations, their messages and their events."""

from collections.abc import Iterable, Sequence
from typing import Any

from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, newest_first, page

OWN = "SELECT id FROM conversations WHERE id = %(id)s AND tenant = %(tenant)s"
"""Selects a conversation's id, but only for its tenant."""


async def create(
    db: Database, tenant: str, new: Json, idempotency: IdempotencyKey | None, history: Json | None = None
) -> Json:
    created: Json = await db.change("create_conversation", idempotency, tenant=tenant, new=new, history=history)
    return created


async def update(
    db: Database,
    tenant: str,
    conversation_id: str,
    changes: Json,
    shown: Json | None,
    idempotency: IdempotencyKey | None,
) -> Json:
    updated: Json = await db.change(
        "update_conversation", idempotency, tenant=tenant, conversation=conversation_id, changes=changes, shown=shown
    )
    return updated


async def read(
    db: Database, tenant: str, conversation_id: str, selection: str = "conversation_view(c)", **values: Any
) -> Any:
    found = await db.value(
        f"SELECT {selection} FROM conversations c WHERE id = %(id)s AND tenant = %(tenant)s",
        id=conversation_id,
        tenant=tenant,
        **values,
    )
    if found is None:
        raise Refused("conversation_not_found")
    return found


async def summary_with_task(db: Database, tenant: str, conversation_id: str, task: str | None = None) -> Json:
    """A conversation's summary, and the `serving_version` and `draft` of `task`, or else of the task served last.

    `serving_version` is null if an assistant has no such task in service.
    """
    selection = """conversation_summary(c) || (
        SELECT jsonb_build_object(
            'serving_version', CASE WHEN name = c.task THEN c.task_version ELSE coalesce(
                (SELECT task_version FROM conversation_tasks WHERE conversation_id = c.id AND task = name),
                (SELECT version FROM task_in_service(c.tenant, name))) END,
            'draft', (SELECT jsonb_build_object('version', version, 'title', title, 'text', text) FROM drafts
                      WHERE conversation_id = c.id AND task = name ORDER BY version DESC LIMIT 1))
        FROM coalesce(%(task)s::text, c.current_task, c.task) name)"""
    found: Json = await read(db, tenant, conversation_id, selection, task=task)
    return found


async def replies(db: Database, tenant: str, conversation_id: str, turn_id: str | None = None) -> Json:
    """All that has followed a user's message: the one that `turn_id` answers, or else the latest. From one snapshot.

    Returns the message's `exchange`, the `turns` that had not ended before it, the `agent` messages since, and the
    conversation's `paused`, `pending_approval` and `sequence`.
    """
    selection = """(
        SELECT json_build_object(
            'exchange', said.exchange, 'paused', c.paused, 'sequence', last_sequence(c.id),
            'turns', ARRAY(SELECT turn_view(t) FROM turns t
                           WHERE conversation_id = c.id AND exchange < next.exchange
                             AND (exchange >= said.exchange OR coalesce(ended_at, 'infinity') > said.created_at)
                           ORDER BY ended_at, exchange, step),
            'agent', ARRAY(SELECT json_build_object('text', text, 'created_at', created_at) FROM messages
                           WHERE conversation_id = c.id AND role = 'agent'
                             AND exchange BETWEEN said.exchange AND next.exchange),
            'pending_approval', (SELECT approval_view(a) FROM approvals a
                                 WHERE conversation_id = c.id AND status = 'pending' ORDER BY background, id LIMIT 1))
        FROM (SELECT exchange, created_at FROM messages
              WHERE conversation_id = c.id AND role = 'user'
                AND (exchange <= (SELECT exchange FROM turns WHERE id = %(turn)s::uuid)) IS NOT FALSE
              ORDER BY exchange DESC LIMIT 1) said,
        LATERAL (SELECT coalesce(min(exchange), 2147483647) AS exchange FROM messages
                 WHERE conversation_id = c.id AND role = 'user' AND exchange > said.exchange) next)"""
    found: Json = await read(db, tenant, conversation_id, selection, turn=turn_id)
    return found


async def origin(db: Database, tenant: str, conversation_id: str) -> Json:
    """A conversation's `user_id` and `task_version`, and whether that task is the tenant's `own`."""
    selection = "json_build_object('user_id', user_id, 'task_version', task_version, 'own', own_task)"
    found: Json = await read(db, tenant, conversation_id, selection)
    return found


async def walk(db: Database, tenant: str, conversation_id: str) -> Json:
    """The `version` of the task served last, and the node of its tree that the conversation is `at`."""
    selection = """json_build_object(
        'version', coalesce((SELECT task_version FROM conversation_tasks
                             WHERE conversation_id = c.id AND task = c.current_task), task_version),
        'at', coalesce(state_in_blocks(c.id), state) ->> 'at')"""
    found: Json = await read(db, tenant, conversation_id, selection)
    return found


async def find(db: Database, tenant: str, filters: Json, paging: Paging) -> Json:
    return await newest_first(db, "conversations", "conversation_summary", {"tenant": tenant, **filters}, paging)


async def by_external_id(db: Database, tenant: str, external_id: str, fields: Iterable[str] = ()) -> Json | None:
    """Returns the conversation's `id` and `task`, plus any of `user`, `inputs` and `metadata` listed in `fields`."""
    columns = {"user": "user_profile", "inputs": "inputs", "metadata": "metadata"}
    more = "".join(f", '{field}', {columns[field]}" for field in fields)
    found: Json | None = await db.value(
        f"SELECT json_build_object('id', id, 'task', task{more}) FROM conversations"
        " WHERE tenant = %(tenant)s AND external_id = %(external_id)s",
        tenant=tenant,
        external_id=external_id,
    )
    return found


async def set_context(db: Database, conversation_id: str, context: str | None) -> None:
    await db.value(
        """UPDATE conversations SET context = %(context)s::text
        WHERE id = %(id)s AND context IS DISTINCT FROM %(context)s::text RETURNING to_json(true)""",
        id=conversation_id,
        context=context,
    )


async def match_messages(db: Database, conversation_id: str, messages: Sequence[Json]) -> list[str | None]:
    """Matches each `{client_id, text}` to a stored message: by "id", by "text" if that has no client id, or None."""
    found: list[str | None] = await db.value(
        """SELECT json_agg(CASE
            WHEN EXISTS (SELECT FROM messages WHERE conversation_id = %(id)s AND client_id = given ->> 'client_id')
            THEN 'id'
            WHEN given ->> 'text' IN (
                SELECT text FROM messages WHERE conversation_id = %(id)s AND role = 'user' AND client_id IS NULL)
            THEN 'text' END ORDER BY place)
        FROM json_array_elements(%(messages)s::json) WITH ORDINALITY AS sent (given, place)""",
        id=conversation_id,
        messages=list(messages),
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
    """Returns `events`, the conversation's `last_sequence`, and the running attempt's `turn_id` and `stream`."""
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
