"""Collections of documents, which tasks answer from."""

from dataclasses import replace
from typing import Annotated

from fastapi import Path, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, Field, StrictInt

from errandry import resources
from errandry.store import Refused, knowledge
from errandry.tasks.parts import COLLECTION_NAME
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Body, MessageText, Paged
from errandry_services.gateway.callers import AnyKey, Author, Caller
from errandry_services.gateway.routing import answer
from errandry_services.gateway.uploads import BYTES, CONTENT_RESPONSES, body_of, download, is_plain, media_type_of

router = routing.router("knowledge")

_DOCUMENT = "/knowledge/{collection}/documents/{name:path}"
_PASSAGE_FIELDS = tuple(resources.Passage.model_fields)


def _a_name(name: str) -> str:
    if not all(map(is_plain, name)) or {"", ".", ".."} & set(name.split("/")) or name.endswith("/content"):
        raise ValueError("holds a control character or an empty part, or ends in /content. Choose another.")
    return name


Collection = Annotated[str, Path(pattern=COLLECTION_NAME, description="Letters, digits, `_`, `-` and `.`.")]
Name = Annotated[str, Path(max_length=255, description="Such as `hr/leave.pdf`."), AfterValidator(_a_name)]


class SearchRequest(Body):
    query: MessageText = Field(max_length=2000)
    limit: StrictInt = Field(5, ge=1, le=50)


@router.post("/knowledge/{collection}/search", response_model=resources.Passages)
async def search_knowledge(caller: AnyKey, collection: Collection, body: SearchRequest) -> Response:
    """The passages that a turn would be given, best first."""
    found = await caller.gateway.search(await _collection_ids(caller, collection), body.query, body.limit)
    return answer({"items": [{name: passage[name] for name in _PASSAGE_FIELDS} for passage in found]})


@router.get("/knowledge", response_model=resources.Page[resources.Collection])
async def list_collections(caller: AnyKey, paging: Paged) -> Response:
    """The tenant's own, and those of the operator's that it has been granted."""
    return answer(await knowledge.collections(caller.gateway.db, caller.tenant, paging))


@router.get("/knowledge/{collection}/documents", response_model=resources.Page[resources.Document])
async def list_documents(caller: AnyKey, collection: Collection, paging: Paged) -> Response:
    """By name."""
    await _collection_ids(caller, collection)
    return answer(await knowledge.documents(caller.gateway.db, caller.tenant, collection, paging))


@router.put(
    _DOCUMENT,
    status_code=202,
    response_model=resources.Document,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": BYTES}}},
)
async def put_document(caller: Author, collection: Collection, name: Name, request: Request) -> Response:
    """The body is the file. An earlier version is searched until this one is `ready`, and stays if it fails."""
    gateway, media_type = caller.gateway, media_type_of(request.headers.get("content-type"), name)
    content = body_of(request, gateway.settings.limits)
    async with gateway.transfers.upload(content, caller.tenant, name, media_type) as upload:
        key = caller.idempotency and replace(caller.idempotency, request=upload.hash)
        return answer(await knowledge.put(gateway.db, caller.tenant, collection, upload, key), 202)


@router.get(f"{_DOCUMENT}/content", response_class=StreamingResponse, responses=CONTENT_RESPONSES)
async def get_document_content(caller: AnyKey, collection: Collection, name: Name) -> Response:
    """The bytes of the version that is searched, or else of the latest."""
    file_id, document = await knowledge.read(caller.gateway.db, caller.tenant, collection, name, searched=True)
    return download(caller.gateway.transfers.download(file_id, document["size"]), document)


@router.get(_DOCUMENT, response_model=resources.Document)
async def get_document(caller: AnyKey, collection: Collection, name: Name) -> Response:
    """Its latest version, which may still be `processing`."""
    return answer((await knowledge.read(caller.gateway.db, caller.tenant, collection, name))[1])


@router.delete(_DOCUMENT, status_code=204)
async def delete_document(caller: Author, collection: Collection, name: Name) -> Response:
    """It is gone from searches at once."""
    await knowledge.delete(caller.gateway.db, caller.tenant, collection, name)
    return Response(status_code=204)


async def _collection_ids(caller: Caller, name: str) -> list[str]:
    if not (ids := await knowledge.collection_ids(caller.gateway.db, caller.tenant, [name])):
        raise Refused("collection_not_found")
    return ids
