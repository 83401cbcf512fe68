"""A conversation's rows, to and from a `Transcript`."""

import uuid

from errandry.effects import Json
from errandry.store import conversations
from errandry.store.database import Database
from errandry.transcripts import Transcript, TranscriptMessage

_EXPORT = """json_build_object(
    'task', task, 'user', user_profile, 'inputs', inputs, 'metadata', metadata, 'language', language,
    'messages', (SELECT coalesce(json_agg(message_view(m) ORDER BY exchange, place), '[]') FROM messages m
                 WHERE conversation_id = c.id),
    'drafts', (SELECT coalesce(json_agg(draft_view(d) ORDER BY version), '[]') FROM drafts d
               WHERE conversation_id = c.id))"""


async def export(db: Database, tenant: str, conversation_id: str) -> Transcript:
    return Transcript.model_validate(await conversations.read(db, tenant, conversation_id, _EXPORT))


def history_rows(transcript: Transcript) -> Json:
    """What `conversations.create` takes as `history`."""
    rows: list[Json] = []
    exchange = 0
    open_call: Json | None = None

    def add(message: TranscriptMessage, call: Json | None) -> None:
        place = rows[-1]["place"] + 1 if rows and rows[-1]["exchange"] == exchange else 0
        rows.append(message.model_dump(mode="json") | {"exchange": exchange, "place": place, "call": call})

    def supersede() -> None:
        add(TranscriptMessage(role="tool", text="", status="superseded"), open_call)

    for message in transcript.messages:
        answers = message.role == "tool" and open_call is not None and open_call["name"] == message.tool
        if open_call and not answers:
            supersede()
        exchange += message.role == "user" or not exchange
        call = open_call if answers else _call(message)
        add(message, call)
        open_call = call if message.role == "assistant" else None
    if open_call:
        supersede()
    drafts = [draft.model_dump(mode="json") for draft in transcript.drafts]
    return {"language": transcript.language, "messages": rows, "drafts": drafts}


def _call(message: TranscriptMessage) -> Json | None:
    if not message.tool or message.role == "user":
        return None
    return {"id": str(uuid.uuid4()), "name": message.tool, "arguments": message.arguments or {}}
