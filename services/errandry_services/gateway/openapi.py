"""Adds to the OpenAPI document what `intake` does for every route, which FastAPI cannot see."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from errandry.events import EVENT_TYPES
from errandry.resources import Problem
from errandry_services.gateway.intake import MAX_KEY_CHARS
from errandry_services.gateway.problems import MEDIA_TYPE

_REFERENCE = "#/components/schemas/{model}"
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


class DocumentedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        if "securitySchemes" not in document["components"]:
            _complete(document)
        return document


def _complete(document: dict[str, Any]) -> None:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    models = [(model, "validation") for model in (Problem, *EVENT_TYPES.values())]
    components["schemas"] = models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"] | components["schemas"]  # type: ignore[arg-type]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": _REFUSAL, "503": _REFUSAL}
            if path.startswith("/v1/"):
                operation["security"] = [{"key": []}]
                if method == "post":
                    operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)
