"""A conversation's rows, to and from a `Transcript`."""

import uuid
from collections.abc import AsyncIterator
from datetime import datetime
from typing import NamedTuple

from errandry.conversation.calls import CallStatus
from errandry.conversation.transcripts import Transcript, TranscriptDraft, TranscriptFile, TranscriptMessage
from errandry.formats.jsontext import Json
from errandry.store import conversations
from errandry.store.database import Database
from errandry.store.pages import batches

_EXPORT = """json_build_object(
    'task', task, 'user', user_profile, 'inputs', inputs, 'metadata', metadata, 'language', language,
    'state', coalesce(state_in_blocks(id), state), 'facts', facts, 'current_task', current_task,
    'last_message_at', (SELECT max(created_at) FROM messages WHERE conversation_id = c.id),
    'last_draft', (SELECT coalesce(max(version), 0) FROM drafts WHERE conversation_id = c.id),
    'other_tasks', ARRAY(SELECT json_build_object('name', task, 'facts', facts, 'state', state) FROM conversation_tasks
                         WHERE conversation_id = c.id AND task IS DISTINCT FROM c.current_task ORDER BY served_at DESC),
    'messages', '[]'::json,
    'summary', (SELECT json_build_object('parts', parts, 'messages', (
                    SELECT count(*) FROM messages WHERE conversation_id = c.id AND exchange <= s.last_exchange))
                FROM summaries s WHERE conversation_id = c.id AND last_exchange > 0),
    'contents', (SELECT json_object_agg(id, (SELECT encode(string_agg(data, '' ORDER BY number), 'base64')
                                             FROM file_chunks WHERE file_id = latest.id))
                 FROM (SELECT id, sum(size * uses) OVER (ORDER BY id DESC) AS bytes FROM files JOIN (
                           SELECT unnest(file_ids) AS id, count(*) AS uses FROM messages
                           WHERE conversation_id = c.id AND file_ids IS NOT NULL GROUP BY 1) attached USING (id)
                       WHERE size <= 5000000) latest
                 WHERE bytes <= 5000000))"""
_MESSAGE = """message_view(r)::jsonb - '{turn_id, approval_id}'::text[] || jsonb_build_object(
    'under_way', role = 'assistant' AND EXISTS (
        SELECT FROM approvals a WHERE a.conversation_id = r.conversation_id AND a.turn_id = r.turn_id
                                  AND a.status IN ('approved', 'running')))"""


class Export(NamedTuple):
    """`head` has no messages or drafts. Read the messages first, so that every draft that they name is there."""

    head: Transcript
    messages: AsyncIterator[TranscriptMessage]
    drafts: AsyncIterator[TranscriptDraft]


async def export(db: Database, tenant: str, conversation_id: str) -> Export:
    found = await conversations.read(db, tenant, conversation_id, _EXPORT)
    contents = found.pop("contents") or {}
    # What is added meanwhile is left out, since the facts and the state do not have it.
    until = found["last_message_at"] and datetime.fromisoformat(found["last_message_at"])

    async def messages() -> AsyncIterator[TranscriptMessage]:
        async for batch in batches(db, "messages r", _MESSAGE, ("exchange", "place"), conversation_id):
            for message in batch:
                if not until or datetime.fromisoformat(message["created_at"]) > until:
                    continue
                found["last_draft"] = max(found["last_draft"], message["draft_version"] or 0)
                files = [
                    {name: file.get(name) for name in TranscriptFile.model_fields} | {"data": contents.get(file["id"])}
                    for file in message["attachments"]
                ]
                yield TranscriptMessage.model_validate(message | {"attachments": files}, extra="ignore")

    async def drafts() -> AsyncIterator[TranscriptDraft]:
        async for batch in batches(db, "drafts r", "draft_view(r)", ("version",), conversation_id):
            for draft in batch:
                if draft["version"] <= found["last_draft"]:
                    yield TranscriptDraft.model_validate(draft, extra="ignore")

    return Export(Transcript.model_validate(found, extra="ignore"), messages(), drafts())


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
