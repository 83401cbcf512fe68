"""All that is stored about one user, read a batch at a time, so that no statement or transaction stays open."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from errandry.formats.jsontext import Json
from errandry.store.database import Database
from errandry.store.pages import batches


@dataclass(frozen=True, slots=True)
class Part:
    """One type of line. `rows` has a `conversation_id`, and `order` is unique within a conversation."""

    rows: str
    item: str
    order: tuple[str, ...]


PARTS = {
    "remembered_consent": Part(
        "(SELECT id AS conversation_id, key AS name, value FROM conversations, jsonb_each(trusted_tools)) r",
        """json_build_object('tool', substring(name FROM '[^/]*$'), 'task', substring(name FROM '^(.*)/'),
            'decided_by', value -> 'by', 'credential', value -> 'credential',
            'key_id', value -> 'key_id', 'key_name', value -> 'key_name', 'approval_id', value -> 'remembered_from')""",
        ("name",),
    ),
    "other_task": Part(
        """conversation_tasks r JOIN (SELECT id, current_task FROM conversations) c
            ON c.id = r.conversation_id AND r.task IS DISTINCT FROM c.current_task""",
        "json_build_object('task', task, 'task_version', task_version, 'state', state, 'facts', facts)",
        ("task",),
    ),
    "message": Part("messages r", "message_view(r)", ("exchange", "place")),
    "file": Part("files r", "file_view(r)", ("id",)),
    "file_chunk": Part(
        "file_chunks r JOIN files f ON f.id = r.file_id",
        "json_build_object('file_id', id, 'number', number, 'data', translate(encode(data, 'base64'), E'\\n', ''))",
        ("id", "number"),
    ),
    "draft": Part("drafts r", "draft_view(r)", ("version",)),
    "summary": Part("summaries r", "json_build_object('parts', parts)", ("last_exchange",)),
    "turn": Part("turns r", "turn_view(r)", ("exchange", "step")),
    "attempt": Part(
        "attempts r JOIN turns t ON t.id = r.turn_id",
        "attempt_view(r)::jsonb || jsonb_build_object('turn_id', t.id, 'state', r.state, 'facts', r.facts)",
        ("exchange", "step", "claim"),
    ),
    "approval": Part("approvals r", "approval_view(r)", ("exchange", "step")),
    "schedule": Part("schedules r", "schedule_view(r)", ("id",)),
    "chat_request": Part(
        "chat_requests r",
        "json_build_object('chat', chat, 'turn_id', turn_id, 'snapshot', snapshot, 'created_at', created_at)",
        ("id",),
    ),
    "case": Part("cases r", "case_view(r)", ("id",)),
    "case_result": Part("case_results r JOIN cases c ON c.id = r.case_id", "case_result_view(r)", ("run_id", "number")),
    "event": Part("events r", "data", ("sequence",)),
    "delivery": Part("deliveries r", "delivery_view(r)", ("id",)),
    "token": Part(
        "tokens r", "json_build_object('access', access, 'key_id', key_id, 'expires_at', expires_at)", ("hash",)
    ),
}

_NEXT_CONVERSATION = """
    SELECT conversation_view(c)::jsonb - 'sequence' || jsonb_build_object(
        'state', coalesce(state_in_blocks(id), state), 'context', context)
    FROM conversations c WHERE tenant = %(tenant)s AND user_id = %(user_id)s AND id > %(after)s ORDER BY id LIMIT 1"""
_NEXT_SCHEDULES = """
    SELECT json_agg(schedule_view(s)) FROM (SELECT * FROM schedules
        WHERE tenant = %(tenant)s AND user_id = %(user_id)s AND id > %(after)s ORDER BY id LIMIT 20) s"""
_FIRST = "00000000-0000-0000-0000-000000000000"


async def user_data(db: Database, tenant: str, user_id: str) -> AsyncIterator[list[Json]]:
    """Yields batches of `{type, conversation_id, data}`.

    First come the schedules that open conversations. Then each conversation, oldest first, and its parts.
    """
    current = _FIRST
    while schedules := await db.value(_NEXT_SCHEDULES, tenant=tenant, user_id=user_id, after=current):
        current = schedules[-1]["id"]
        yield [{"type": "schedule", "conversation_id": None, "data": schedule} for schedule in schedules]
    current = _FIRST
    while conversation := await db.value(_NEXT_CONVERSATION, tenant=tenant, user_id=user_id, after=current):
        current = conversation["id"]
        yield [{"type": "conversation", "conversation_id": current, "data": conversation}]
        for name, part in PARTS.items():
            async for items in batches(db, part.rows, part.item, part.order, current):
                yield [{"type": name, "conversation_id": current, "data": item} for item in items]
