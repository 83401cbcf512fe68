"""Adds to the OpenAPI document what `ApiRoute` does for every route, which FastAPI cannot see.

It also words the defaults of request bodies so that code generators keep those fields optional.
"""

import re
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic.json_schema import models_json_schema

from errandry.events import EVENT_TYPES
from errandry.formats import jsontext
from errandry.resources import Problem
from errandry_services.gateway.callers import Access
from errandry_services.gateway.problems import MEDIA_TYPE
from errandry_services.gateway.routing import MAX_KEY_CHARS, ApiRoute
from errandry_services.gateway.sse import EventStream, JsonLines

_REFERENCE = "#/components/schemas/{model}"
_SCHEMA_NAME = re.compile(r'"#/components/schemas/([^"]+)"')
_REFUSAL = {
    "description": "A problem document with a stable `code`.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}},
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For 24 hours, a repeat gets the first answer and has no effect.",
    "schema": {"type": "string", "maxLength": MAX_KEY_CHARS},
}
_FRAME = {"type": "object", "properties": {name: {"type": "string"} for name in ("id", "event", "data")}}


class DocumentedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        if "securitySchemes" not in document["components"]:
            _complete(document, self._access())
        return document

    def _access(self) -> dict[str | None, Access]:
        """Who may call each operation."""
        return {
            route.name: route.original_route.access
            for route in iter_route_contexts(self.routes)
            if isinstance(route.original_route, ApiRoute)
        }


def _complete(document: dict[str, Any], access: dict[str | None, Access]) -> None:
    components = document["components"]
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "An API key. The scope `admin` has all others."},
        "token": {"type": "http", "scheme": "bearer", "description": "A token for one conversation."},
    }
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    models = [(model, "validation") for model in (Problem, *EVENT_TYPES.values())]
    components["schemas"] = models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"] | components["schemas"]  # type: ignore[arg-type]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["responses"].pop("422", None)
            if "4XX" not in operation["responses"]:  # Another protocol has its own.
                operation["responses"] |= {"4XX": _REFUSAL, "503": _REFUSAL}
            if EventStream.media_type in (content := operation["responses"].get("200", {}).get("content", {})):
                content[EventStream.media_type] = {"itemSchema": _FRAME}
            elif JsonLines.media_type in content:
                content[JsonLines.media_type] = {
                    "itemSchema": {"$ref": content[JsonLines.media_type]["schema"]["$ref"]}
                }
            if path.startswith("/v1/"):
                rule = access[operation["operationId"]]
                operation["security"] = [{"key": [scope]} for scope in rule.keys]
                operation["security"] += [{"token": [scope]} for scope in rule.tokens]
                if method in ("post", "put", "patch"):
                    operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)
            _move_defaults(operation.get("requestBody"), components["schemas"])


def _move_defaults(body: object, schemas: dict[str, Any]) -> None:
    """openapi-typescript requires a field that has a `default`, so each goes to `x-default` and the description."""
    unread = [body]
    seen: set[str] = set()
    while unread:
        for name in set(_SCHEMA_NAME.findall(jsontext.spaced(unread.pop()))) - seen:
            seen.add(name)
            unread.append(schemas[name])
            for field in schemas[name].get("properties", {}).values():
                if "default" in field:
                    field["x-default"] = field.pop("default")
                    note = f"Default: `{jsontext.spaced(field['x-default'])}`."
                    field["description"] = " ".join(filter(None, (field.get("description"), note)))
