"""Refusals in OpenAI's shape."""

from typing import Any

from fastapi import Response

from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry_services.gateway.problems import Refusal

_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}
_ERROR = {"type": "object", "required": ["message", "type", "param", "code"]}
_DOCUMENTED: dict[str, Any] = {
    "description": "An error in OpenAI's shape.",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"error": _ERROR}}}},
}
RESPONSES: dict[int | str, dict[str, Any]] = dict.fromkeys(("4XX", "502", "503"), _DOCUMENTED)
"""For the OpenAPI document."""


def error_body(refusal: Refusal) -> Json:
    kind = _TYPES.get(refusal.status, "server_error" if refusal.status >= 500 else "invalid_request_error")
    return {"error": {"message": refusal.detail, "type": kind, "param": refusal.parameter, "code": refusal.code}}


def error_response(refusal: Refusal) -> Response:
    """The SDKs retry every 409 and 5xx unless they are told that it cannot help."""
    headers = refusal.headers | ({"X-Should-Retry": "false"} if refusal.status in (409, 502) else {})
    status = 400 if refusal.status == 422 else refusal.status
    return Response(jsontext.dumps(error_body(refusal)), status, headers, "application/json")
