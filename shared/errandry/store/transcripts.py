"""A conversation's rows, to and from a `Transcript`."""

import uuid

from errandry.conversation.calls import CallStatus
from errandry.conversation.transcripts import Transcript, TranscriptFile, TranscriptMessage
from errandry.formats.jsontext import Json
from errandry.store import conversations
from errandry.store.database import Database

# The files that it holds leave room for the rest in an import's body.
_EXPORT = """json_build_object(
    'task', task, 'user', user_profile, 'inputs', inputs, 'metadata', metadata, 'language', language,
    'state', state, 'facts', facts, 'current_task', current_task,
    'other_tasks', ARRAY(SELECT json_build_object('name', task, 'facts', facts, 'state', state) FROM conversation_tasks
                         WHERE conversation_id = c.id AND task IS DISTINCT FROM c.current_task ORDER BY served_at DESC),
    'messages', (SELECT coalesce(json_agg(message_view(m)::jsonb - '{turn_id, approval_id}'::text[]
                                          || jsonb_build_object('under_way', a.id IS NOT NULL)
                                          ORDER BY m.exchange, place), '[]')
                 FROM messages m LEFT JOIN approvals a ON a.conversation_id = c.id AND a.turn_id = m.turn_id
                     AND a.status IN ('approved', 'running') AND m.role = 'assistant'
                 WHERE m.conversation_id = c.id),
    'summary', (SELECT json_build_object('parts', parts, 'messages', (
                    SELECT count(*) FROM messages WHERE conversation_id = c.id AND exchange <= s.last_exchange))
                FROM summaries s WHERE conversation_id = c.id AND last_exchange > 0),
    'contents', (SELECT json_object_agg(id, (SELECT encode(string_agg(data, '' ORDER BY number), 'base64')
                                             FROM file_chunks WHERE file_id = latest.id))
                 FROM (SELECT id, sum(size * uses) OVER (ORDER BY id DESC) AS bytes FROM files JOIN (
                           SELECT unnest(file_ids) AS id, count(*) AS uses FROM messages
                           WHERE conversation_id = c.id AND file_ids IS NOT NULL GROUP BY 1) attached USING (id)
                       WHERE size <= 5000000) latest
                 WHERE bytes <= 5000000),
    'drafts', (SELECT coalesce(json_agg(draft_view(d) ORDER BY version), '[]') FROM drafts d
               WHERE conversation_id = c.id))"""


async def export(db: Database, tenant: str, conversation_id: str) -> Transcript:
    found = await conversations.read(db, tenant, conversation_id, _EXPORT)
    contents = found.pop("contents") or {}
    for message in found["messages"]:
        message["attachments"] = [
            {name: file.get(name) for name in TranscriptFile.model_fields} | {"data": contents.get(file["id"])}
            for file in message["attachments"]
        ]
    return Transcript.model_validate(found, extra="ignore")


def history_rows(transcript: Transcript) -> Json:
    """What `conversations.create` takes as `history`."""
    rows: list[Json] = []
    exchange = 0
    exchanges: list[int] = []  # Of each of the file's messages.
    open_call: Json | None = None
    waiting: list[Json] = []  # The proposals whose results come later, each in an exchange of its own.

    def add(message: TranscriptMessage, call: Json | None) -> None:
        place = rows[-1]["place"] + 1 if rows and rows[-1]["exchange"] == exchange else 0
        rows.append(message.model_dump() | {"exchange": exchange, "place": place, "call": call})

    def close(proposal: Json) -> None:
        status: CallStatus = "unknown" if proposal["under_way"] else "superseded"
        add(TranscriptMessage(role="tool", text="", status=status, task=proposal["task"]), proposal["call"])

    for message in transcript.messages:
        answers = message.role == "tool" and open_call is not None and open_call["name"] == message.tool
        if answers and open_call and not _is_result(message, open_call):
            answers = not any(_is_result(message, row["call"]) for row in waiting)
        if open_call and not answers:
            close(rows[-1])
        awaited = None if answers else next((row for row in waiting if _is_result(message, row["call"])), None)
        if awaited:
            waiting.remove(awaited)
        elif answers and message.status == "waiting":
            waiting.append(rows[-1])
        exchange += message.role in ("user", "event", "agent") or bool(awaited) or not exchange
        call = open_call if answers else awaited["call"] if awaited else _call(message)
        add(message, call)
        exchanges.append(exchange)
        open_call = call if message.role == "assistant" else None
    if open_call:
        close(rows[-1])
    for proposal in waiting:
        exchange += 1
        close(proposal)
    drafts = [draft.model_dump() for draft in transcript.drafts]
    history: Json = {"language": transcript.language, "messages": rows, "drafts": drafts}
    if summary := transcript.summary:
        # An exchange that it covers in part is summarised again.
        first_uncovered = [*exchanges, exchanges[-1] + 1][summary.messages]
        history["summary"] = {"parts": summary.parts, "last_exchange": first_uncovered - 1}
    return history


def _is_result(message: TranscriptMessage, call: Json) -> bool:
    return message.role == "tool" and (message.tool, message.arguments or {}) == (call["name"], call["arguments"])


def _call(message: TranscriptMessage) -> Json | None:
    if not message.tool:
        return None
    call = {"id": str(uuid.uuid4()), "name": message.tool, "arguments": message.arguments or {}}
    return call | message.model_dump(include={"proposed_arguments", "approver"})
