"""Files, and the documents of knowledge."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from errandry.resources.base import Resource, known


class FileError(Resource):
    code: str
    detail: str = Field(description="The cause and the cure, in words that an end user may be shown.")


class File(Resource):
    id: str
    name: str
    media_type: str = Field(description="As it was declared. Once it is `ready`, what the content really is.")
    size: int = Field(description="In bytes.")
    conversation_id: str | None = None
    status: Annotated[str, known("uploaded", "processing", "ready", "failed")]
    error: FileError | None = None
    kind: Annotated[str, known("document", "image", "audio")] | None = Field(None, description="Set once `ready`.")
    pages: int | None = None
    unread_pages: list[int] = Field([], description="The pages that are only a scan.")
    transcript: str | None = Field(None, description="A voice note's words, which its message's `text` also has.")
    expires_at: datetime | None = Field(None, description="When it is deleted, unless a message has it by then.")
    created_at: datetime


class Collection(Resource):
    name: str
    documents: int


class Document(Resource):
    """The latest version of a document."""

    collection: str
    name: str
    in_folder: bool = Field(description="It comes from the operator's tasks folder.")
    status: Annotated[str, known("processing", "ready", "failed")]
    error: FileError | None
    is_searched: bool = Field(description="Whether this version or an earlier one is in service.")
    media_type: str
    size: int
    pages: int | None
    unread_pages: list[int] = Field(description="The pages that are only a scan.")
    created_at: datetime


class Passage(Resource):
    document: str = Field(description="Its name.")
    text: str
    page: int | None
    score: float = Field(description="From 0 to 1. It orders one search's passages, and means nothing across searches.")


class Passages(Resource):
    items: list[Passage]
