"""What every request to /v1 goes through: credentials, a known query, a storable body, and the caller's view."""

import hashlib
import pickle
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.store import IdempotencyKey, Refused
from errandry_services.gateway import parsing
from errandry_services.gateway.callers import Access, Caller
from errandry_services.gateway.consent.urls import shows_approvals
from errandry_services.gateway.credentials import Principal
from errandry_services.gateway.sse import Stream
from errandry_services.gateway.state import Gateway

MAX_KEY_CHARS = 255
MAX_VALUES = "x-max-values"
"""The key of `openapi_extra` by which a route takes another number of values than `parsing.MAX_VALUES`."""

_JSON = "application/json"


class ReadRequest(Request):
    """A request whose body has been read and parsed here, so that FastAPI need not."""

    raw = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


class ApiRoute(APIRoute):
    answers_resources = True
    """False for another protocol's route, which builds its answer from what its caller sees."""

    @property
    def access(self) -> Access:
        """The access rule in the annotation of the route's `caller`."""
        return next(each.call for each in self.dependant.dependencies if isinstance(each.call, Access))

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        call_route, access, parameters = super().get_route_handler(), self.access, _query_names(self.dependant)
        takes_file = "requestBody" in (self.openapi_extra or {}) and not self.dependant.body_params

        async def handle(request: Request) -> Response:
            gateway: Gateway = request.app.state.gateway
            caller = request.scope["caller"] = Caller(gateway, await _authenticate(gateway, request))
            access.check_scopes(caller.principal)
            _check_url(request, parameters)
            caller.check_ids(request.path_params)
            if takes_file:  # The route reads it piece by piece, and adds its hash to the key.
                digest = parsing.digest_of(request.url.query, None)
                caller.idempotency = _idempotency_key(request, caller.principal, digest)
            read = request if takes_file else await self._read_body(request, caller)
            response = await caller.share.apply_to(call_route(read))
            is_filtered = caller.principal.is_token and self.answers_resources
            has_own_view = is_filtered or shows_approvals(self.response_model)
            is_whole_json = response.media_type == _JSON and not isinstance(response, Stream)
            if has_own_view and response.status_code < 300 and is_whole_json:
                seen = caller.sees(self.response_model, jsontext.loads(bytes(response.body)))
                return answer(seen, response.status_code)
            return response

        return handle

    async def _read_body(self, request: Request, caller: Caller) -> ReadRequest:
        read = ReadRequest(request.scope, request.receive)
        if request.method in ("POST", "PUT", "PATCH"):
            limit = caller.gateway.settings.limits.body_bytes
            fix = "Send less, and upload large files with POST /v1/files."
            read.raw = b"".join([chunk async for chunk in receive(request, limit, "body_bytes", fix)])
            most = (self.openapi_extra or {}).get(MAX_VALUES, parsing.MAX_VALUES)
            query = request.url.query if "idempotency-key" in request.headers else None
            if parsing.is_quick(read.raw):
                read.parsed, digest = parsing.read(read.raw, most, query)
            else:
                fields = self.dependant.body_params
                parameter = pickle.dumps((self.endpoint, fields[0].name)) if fields else None
                read.parsed, digest = await caller.share.in_child(parsing.read, read.raw, most, query, parameter)
                await caller.share.wait_for_bytes(len(read.raw))
            caller.idempotency = _idempotency_key(request, caller.principal, digest) if digest else None
            # Bodies are always JSON, also from a curl that does not say so.
            MutableHeaders(scope=request.scope)["content-type"] = _JSON
        return read


def router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=ApiRoute)


def answer(body: object, status: int = 200) -> Response:
    """The store's rows already have the documented shapes, and tests check that, so they are not validated again."""
    return Response(jsontext.dumps(body), status, media_type=_JSON)


async def _authenticate(gateway: Gateway, request: Request) -> Principal:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await gateway.credentials.principal(secret.strip())
    # A browser's EventSource sends no headers. URLs end up in logs, so only a token that merely reads may be in one.
    if request.scope["path"].endswith("/events") and (token := request.query_params.get("token")):
        principal = await gateway.credentials.principal(token)
        if principal.scopes == {"read"}:
            return principal
        raise ErrandryError("unauthorized", "Only a token with the access `read` may stand in a URL.")
    raise Refused("unauthorized")


def _query_names(dependant: Dependant) -> set[str]:
    """FastAPI has no documented way to list a route's parameters.

    So pyproject.toml holds it to one minor version, and tests/services/gateway/test_mistaken_requests.py fails if
    this way changes.
    """
    return {field.alias for field in dependant.query_params}.union(*map(_query_names, dependant.dependencies))


def _check_url(request: Request, known: set[str]) -> None:
    """Refuses unknown query parameters, since a filter that was ignored would answer with everyone's rows."""
    query = request.scope["query_string"]
    if "\x00" in request.scope["path"] or b"%00" in query:
        raise ErrandryError("invalid_request", "The URL holds a NUL character. Remove it.")
    seen = set()
    for name, _ in request.query_params.multi_items() if query else ():
        if name not in known:
            fix = did_you_mean(name, known) or (
                f" It takes: {', '.join(sorted(known))}." if known else " It takes none."
            )
            raise ErrandryError("invalid_request", f"This route has no query parameter {quoted(name)}.{fix}")
        if name in seen:
            raise ErrandryError("invalid_request", f"The query parameter {name} is given twice. Give it once.")
        seen.add(name)


async def receive(request: Request, limit: int, setting: str, fix: str) -> AsyncIterator[bytes]:
    """Refuses a body past `limit`, and before it is sent if its length says so."""
    size = int(request.headers.get("content-length", 0))
    if size <= limit:
        size = 0
        try:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limit:
                    break
                yield chunk
        except ClientDisconnect:
            raise ErrandryError("malformed_json", "The body was cut off.") from None
    if size > limit:
        raise ErrandryError("body_too_large", f"The body is larger than {limit:,} bytes (limits.{setting}). {fix}")


def _idempotency_key(request: Request, principal: Principal, digest: bytes) -> IdempotencyKey | None:
    key = request.headers.get("idempotency-key")
    if not key:
        return None
    if len(key) > MAX_KEY_CHARS:
        raise ErrandryError("invalid_request", f"An Idempotency-Key has at most {MAX_KEY_CHARS} characters.")
    # A token's idempotency keys have their own scope, so that a user cannot use up one that the backend will need.
    scope = jsontext.dumps([principal.tenant, request.scope["path"], key, *(["token"] if principal.is_token else [])])
    return IdempotencyKey(hashlib.sha256(scope).digest(), digest)
