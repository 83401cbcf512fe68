"""A conversation as a file."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import Body, Query, Response
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError

from errandry import resources
from errandry.errors import ErrandryError
from errandry.faults import listing, validation_faults
from errandry.store import conversations, transcripts
from errandry.transcripts import Transcript, read_transcript, readable
from errandry_services.gateway import intake
from errandry_services.gateway.bodies import NewConversation
from errandry_services.gateway.callers import Backend, Reader
from errandry_services.gateway.intake import answer
from errandry_services.gateway.routes.conversations import presented
from errandry_services.gateway.sending import conversation_row, current_task

router = intake.router("transcripts")


@router.get(
    "/conversations/{conversation_id}/export",
    response_model=Transcript,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def export_conversation(
    caller: Reader, conversation_id: str, format: Literal["json", "text"] = "json"
) -> Response:
    """Its messages and drafts, as a file to import or as text to read."""
    transcript = await transcripts.export(caller.gateway.db, caller.tenant, conversation_id)
    if format == "text":
        return PlainTextResponse(readable(transcript), headers={"X-Content-Type-Options": "nosniff"})
    return answer(transcript.model_dump(mode="json"))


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
    try:
        new = conversation_row(await current_task(caller, name), NewConversation.model_validate(fields))
    except ValidationError as error:
        raise ErrandryError("invalid_transcript", listing(validation_faults(error, fields))) from None
    history = await asyncio.to_thread(transcripts.history_rows, transcript)
    created = await conversations.create(caller.gateway.db, caller.tenant, new, caller.once, history)
    return answer(await presented(caller, created), 201)
