"""A conversation as a file."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from errandry import resources
from errandry.conversation.transcripts import Transcript
from errandry.runtime.scratch import scratch_folder
from errandry_services.gateway import routing
from errandry_services.gateway.callers import Backend, Reader
from errandry_services.gateway.operations.conversations import conversation_answer
from errandry_services.gateway.operations.exports import export_chunks
from errandry_services.gateway.operations.imports import import_file
from errandry_services.gateway.routing import answer
from errandry_services.gateway.sse import Stream

router = routing.router("transcripts")

_DOCUMENT = {
    "type": "object",
    "additionalProperties": True,
    "title": "Document",
    "description": "An export, or a file with `running_conversation`.",
}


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


@router.post(
    "/conversations/import",
    status_code=201,
    response_model=resources.Conversation,
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": _DOCUMENT}}}},
)
async def import_conversation(
    caller: Backend,
    request: Request,
    task: Annotated[str | None, Query(description="Default: the task that the file names.")] = None,
) -> Response:
    """Creates a conversation with this history. Nothing in it counts as consent."""
    limit, fix = caller.gateway.settings.limits.import_bytes, "Remove the oldest drafts and messages."
    with scratch_folder() as folder:
        with (path := folder / "import").open("wb") as file:
            async for chunk in routing.receive(request, limit, "import_bytes", fix):
                file.write(chunk)
        created = await import_file(caller, path, task, request.url.query)
    return answer(await conversation_answer(caller, created), 201)
