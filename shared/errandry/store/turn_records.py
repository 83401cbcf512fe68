"""What is on record of one turn: the conversation as that turn found it, and what it did."""

from errandry.formats.jsontext import Json
from errandry.store.database import Database, Refused

MAX_MESSAGES = 500
MAX_BYTES = 1_000_000

_TURN = """
    SELECT json_build_object(
        'turn', turn_view(t), 'inputs', c.inputs,
        'task_version', coalesce(
            (SELECT version FROM task_versions WHERE version = t.task_version),
            (SELECT task_version FROM conversation_tasks WHERE conversation_id = c.id AND task = t.task),
            c.task_version),
        'assistant', CASE WHEN c.is_assistant THEN c.task END,
        'user', coalesce((
            SELECT data -> 'user' FROM events
            WHERE conversation_id = c.id AND sequence < t.stream AND data ->> 'type' = 'conversation.updated'
            ORDER BY sequence DESC LIMIT 1), c.user_profile),
        'draft', (SELECT draft_view(d) FROM drafts d WHERE conversation_id = c.id AND created_at <= t.started_at
                  AND task = t.task ORDER BY version DESC LIMIT 1),
        'path', (SELECT jsonb_path_query_array(state::jsonb, '$.path[*].node') FROM attempts WHERE turn_id = t.id
                 ORDER BY claim DESC LIMIT 1))
    FROM turns t JOIN conversations c ON c.id = t.conversation_id WHERE t.id = %(turn)s AND t.tenant = %(tenant)s"""

# An edge back to the first node is reported right after `node.completed`. A revision of that node's text is the only
# node of its turn.
_WALK_START = """
    SELECT to_json(coalesce((
        SELECT exchange + 1 FROM messages
        WHERE conversation_id = t.conversation_id AND exchange < began.exchange AND role = 'assistant'
        ORDER BY exchange DESC LIMIT 1), 1))
    FROM turns t JOIN events e USING (conversation_id) JOIN turns began ON began.id = (e.data ->> 'turn_id')::uuid
    WHERE t.id = %(turn)s AND began.started_at <= t.started_at AND began.task = t.task
      AND e.data ->> 'type' = 'node.started' AND e.data ->> 'node' = %(node)s
      AND NOT EXISTS (SELECT FROM events WHERE conversation_id = t.conversation_id AND sequence = e.sequence - 1
                      AND data ->> 'type' = 'node.completed')
      AND (NOT %(revisable)s
           OR EXISTS (SELECT FROM messages WHERE conversation_id = t.conversation_id AND exchange = began.exchange
                      AND action = 'start')
           OR began.id::text = (SELECT data ->> 'turn_id' FROM events
                                WHERE conversation_id = t.conversation_id AND sequence > e.sequence
                                  AND data ->> 'type' = 'node.started' ORDER BY sequence LIMIT 1))
    ORDER BY e.sequence DESC LIMIT 1"""

# A result that was posted after the turn has replaced the `unknown` that the turn read. `tool.finished` still has that.
_MESSAGES = """
    WITH t AS (SELECT * FROM turns WHERE id = %(turn)s),
    before AS NOT MATERIALIZED (
        SELECT m.* FROM messages m, t
        WHERE m.conversation_id = t.conversation_id AND m.exchange BETWEEN %(first)s AND t.exchange
          AND (m.exchange, place) <= (t.exchange, 2 * t.step) AND (m.turn_id IS NULL OR m.created_at <= t.started_at)),
    newest AS (
        SELECT exchange, row_number() OVER back AS number,
               sum(octet_length(concat(m.text, m.call, d.text))) OVER back AS bytes
        FROM (SELECT * FROM before ORDER BY exchange DESC, place DESC LIMIT %(messages)s + 1) m
        LEFT JOIN drafts d ON (d.conversation_id, d.version) = (m.conversation_id, m.draft_version)
        WINDOW back AS (ORDER BY exchange DESC, place DESC)),
    cut AS (
        SELECT max(newest.exchange) AS exchange FROM newest WHERE number > %(messages)s OR bytes > %(bytes)s),
    settled_since AS (
        SELECT data ->> 'approval_id' AS id FROM events e, t
        WHERE e.conversation_id = t.conversation_id AND sequence > t.stream AND data ->> 'type' = 'tool.settled')
    SELECT json_build_object('is_cut', (SELECT exchange IS NOT NULL FROM cut), 'messages', json_agg(
        jsonb_build_object(
            'role', role, 'text', m.text, 'action', action, 'transcribed', transcribed, 'call', call,
            'status', m.status, 'created_at', m.created_at, 'task', m.task, 'has_files', m.file_ids IS NOT NULL,
            'has_turn', m.turn_id IS NOT NULL OR EXISTS (  -- An imported exchange has a reply and no turn.
                SELECT FROM messages WHERE (conversation_id, exchange) = (m.conversation_id, m.exchange)
                                       AND role = 'assistant' AND turn_id IS NULL),
            'draft', (SELECT draft_view(d) FROM drafts d
                      WHERE conversation_id = m.conversation_id AND version = m.draft_version))
        || coalesce((
            SELECT jsonb_build_object('status', data -> 'status', 'text', data -> 'result') FROM events
            WHERE role = 'tool' AND m.status <> 'waiting' AND call ->> 'id' IN (SELECT id FROM settled_since)
              AND conversation_id = m.conversation_id AND data ->> 'type' = 'tool.finished'
              AND data ->> 'approval_id' = call ->> 'id'), '{}')
        ORDER BY m.exchange, place))
    FROM before m, t, cut WHERE m.exchange >= least(coalesce(cut.exchange, 0) + 1, t.exchange)"""


async def read(db: Database, tenant: str, turn_id: str) -> Json:
    """Returns the `turn`, the `task_version`, `user`, `inputs` and `draft` that it began with, and its `path`."""
    record: Json | None = await db.value(_TURN, turn=turn_id, tenant=tenant)
    if record is None:
        raise Refused("turn_not_found")
    return record


async def walk_start(db: Database, turn_id: str, node: str, revisable: bool) -> int:
    """The first exchange of the turn's walk. `node` is the tree's first, and `revisable` if it writes a text."""
    return await db.value(_WALK_START, turn=turn_id, node=node, revisable=revisable) or 1


async def history(db: Database, turn_id: str, first_exchange: int) -> Json:
    """Returns the `messages` that precede the turn's reply, and whether the limits left earlier ones out (`is_cut`)."""
    found: Json = await db.value(_MESSAGES, turn=turn_id, first=first_exchange, messages=MAX_MESSAGES, bytes=MAX_BYTES)
    return found
