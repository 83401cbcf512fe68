"""A conversation as a file."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import Body, Query, Response
from pydantic import ValidationError

from errandry import resources
from errandry.conversation.transcripts import Transcript, read_transcript
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import listing, validation_diagnostics
from errandry.store import conversations
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import NewConversation
from errandry_services.gateway.callers import Backend, Reader
from errandry_services.gateway.operations.conversations import conversation_answer, conversation_row, current_task
from errandry_services.gateway.operations.exports import export_chunks
from errandry_services.gateway.operations.imports import imported
from errandry_services.gateway.routing import answer
from errandry_services.gateway.sse import Stream

router = routing.router("transcripts")


@router.get(
    "/conversations/{conversation_id}/export",
    response_model=Transcript,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def export_conversation(
    caller: Reader, conversation_id: str, format: Literal["json", "text"] = "json"
) -> Response:
    """Its messages, drafts, facts and summary, as a file to import or as text to read."""
    media_type = "text/plain" if format == "text" else "application/json"
    return Stream(export_chunks(caller, conversation_id, as_text=format == "text"), media_type=media_type)


@router.post("/conversations/import", status_code=201, response_model=resources.Conversation)
async def import_conversation(
    caller: Backend,
    document: Annotated[dict[str, Any], Body(description="An export, or a file with `running_conversation`.")],
    task: Annotated[str | None, Query(description="Default: the task that the file names.")] = None,
) -> Response:
    """Creates a conversation with this history. Nothing in it counts as consent."""
    transcript = await asyncio.to_thread(read_transcript, document)
    if not (name := task or transcript.task):
        raise ErrandryError("invalid_transcript", "The file names no task. Say which one to use, with ?task=NAME.")
    fields = transcript.model_dump(include={"user", "inputs", "metadata"}) | {"task": name}
    served = await current_task(caller, name)
    try:
        new = conversation_row(served, NewConversation.model_validate(fields))
    except ValidationError as error:
        raise ErrandryError("invalid_transcript", listing(validation_diagnostics(error, fields))) from None
    kept, history = await imported(caller, transcript, served)
    created = await conversations.create(caller.gateway.db, caller.tenant, new | kept, caller.idempotency, history)
    return answer(await conversation_answer(caller, created), 201)
