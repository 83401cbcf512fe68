"""Files that a message can have attached."""

import hashlib
from dataclasses import replace

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from errandry import resources
from errandry.formats.jsontext import Json
from errandry.store import files
from errandry_services.gateway import routing
from errandry_services.gateway.callers import Caller, Participant, Reader
from errandry_services.gateway.routing import answer
from errandry_services.gateway.uploads import BYTES, CONTENT_RESPONSES, FormFile, download

router = routing.router("files")

_FORM = {"schema": {"type": "object", "properties": {"file": BYTES["schema"]}, "required": ["file"]}}


@router.post(
    "/files",
    status_code=201,
    response_model=resources.File,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": _FORM}}},
)
async def upload_file(caller: Participant, request: Request) -> Response:
    """It is read once a message has it in `attachments`, and deleted if none has within a day."""
    gateway, form = caller.gateway, FormFile(request, caller.gateway.settings.limits)
    await form.open()
    async with gateway.transfers.upload(
        form, caller.tenant, form.name, form.media_type, caller.principal.conversation_id, is_metered=True
    ) as upload:
        content = hashlib.sha256(f"{caller.principal.conversation_id} {form.name}".encode() + upload.hash).digest()
        key = caller.idempotency and replace(caller.idempotency, request=content)
        file_id = await files.finish_upload(gateway.db, upload, key)
    return answer(await _own_file(caller, file_id), 201)


@router.get("/files/{file_id}", response_model=resources.File)
async def get_file(caller: Reader, file_id: str) -> Response:
    """Its status, and a voice note's transcript."""
    return answer(await _own_file(caller, file_id))


@router.get("/files/{file_id}/content", response_class=StreamingResponse, responses=CONTENT_RESPONSES)
async def get_file_content(caller: Reader, file_id: str) -> Response:
    """The bytes as they were uploaded."""
    file = await _own_file(caller, file_id)
    return download(caller.gateway.transfers.download(file_id, file["size"]), file)


@router.delete("/files/{file_id}", status_code=204)
async def delete_file(caller: Participant, file_id: str) -> Response:
    """It leaves its messages, and later turns do not read it. A token cannot delete one that a message has."""
    await files.delete(caller.gateway.db, caller.tenant, file_id, caller.principal.conversation_id)
    return Response(status_code=204)


async def _own_file(caller: Caller, file_id: str) -> Json:
    return await files.read(caller.gateway.db, caller.tenant, file_id, caller.principal.conversation_id)
