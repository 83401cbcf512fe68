"""What all of the API's objects share."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

Item = TypeVar("Item")


def known(*values: str) -> WithJsonSchema:
    """Lists a text's values in the OpenAPI document. Any other is still read."""
    return WithJsonSchema({"type": "string", "enum": list(values)})


class Resource(BaseModel):
    """Statuses and codes are plain strings, and unknown fields are kept, so an old client can read a newer server."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Page(Resource, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last one.")


class Problem(Resource):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    code: str
    detail: str


class Source(Resource):
    title: str | None = None
    url: str | None = None
    page: int | None = Field(None, description="For a passage of a document that has pages.")


class Failure(Resource):
    code: str
    detail: str
