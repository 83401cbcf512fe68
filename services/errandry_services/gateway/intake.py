"""What every request to /v1 goes through before its route: its credentials first, then a bounded, storable body."""

import hashlib
import json
from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect

from errandry.errors import ErrandryError
from errandry.store import Once, Refused
from errandry.text import MAX_JSON_DEPTH, json_fault
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.credentials import Holder
from errandry_services.gateway.state import Gateway

MAX_KEY_CHARS = 255


class ReadRequest(Request):
    """A request whose body has been read and parsed here, so that FastAPI need not."""

    raw = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


class Intake(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit(request: Request) -> Response:
            gateway: Gateway = request.app.state.gateway
            caller = request.scope["caller"] = Caller(gateway, await _holder(gateway, request))
            if "\x00" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise ErrandryError("invalid_request", "The URL holds a NUL character. Remove it.")
            read = ReadRequest(request.scope, request.receive)
            if request.method in ("POST", "PUT"):
                read.raw = await _body(request, gateway.settings.limits.body_bytes)
                read.parsed = _parse(read.raw) if read.raw else None
                caller.once = _once(request, caller.holder, read.parsed)
                # Bodies are always JSON, also from a curl that does not say so.
                MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(read)

        return admit


def router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=Intake)


def answer(body: object, status: int = 200) -> Response:
    """The store's rows already have the documented shapes, and tests check that, so they are not validated again."""
    return Response(orjson.dumps(body), status, media_type="application/json")


async def _holder(gateway: Gateway, request: Request) -> Holder:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await gateway.credentials.holder(secret.strip())
    # A browser's EventSource sends no headers. URLs end up in logs, so only a token that merely reads may be in one.
    if request.scope["path"].endswith("/events") and (token := request.query_params.get("token")):
        holder = await gateway.credentials.holder(token)
        if holder.scopes == {"read"}:
            return holder
        raise ErrandryError("unauthorized", "Only a token with the access `read` may stand in a URL.")
    raise Refused("unauthorized")


async def _body(request: Request, limit: int) -> bytes:
    chunks, size = [], int(request.headers.get("content-length", 0))
    if size <= limit:
        size = 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit:
                    break
        except ClientDisconnect:
            raise ErrandryError("malformed_json", "The body was cut off.") from None
    if size > limit:
        raise ErrandryError(
            "body_too_large", f"The body is larger than {limit:,} bytes (limits.body_bytes). Send less."
        )
    return b"".join(chunks)


def _parse(body: bytes) -> Any:
    """The standard parser, because it reads a BOM and UTF-16, and keeps what must be refused rather than change it."""
    try:
        value = json.loads(body)
        fault = json_fault(value)
    except RecursionError:
        fault = f"is nested more than {MAX_JSON_DEPTH} levels deep"
    except ValueError as error:
        raise ErrandryError("malformed_json", f"The body is not JSON: {error}.") from None
    if fault:
        raise ErrandryError("invalid_request", f"The body {fault}. Remove that.")
    return value


def _once(request: Request, holder: Holder, parsed: Any) -> Once | None:
    key = request.headers.get("idempotency-key")
    if not key or request.method != "POST":
        return None
    if len(key) > MAX_KEY_CHARS:
        raise ErrandryError("invalid_request", f"An Idempotency-Key has at most {MAX_KEY_CHARS} characters.")
    scope = orjson.dumps([holder.tenant, request.scope["path"], key])
    content = orjson.dumps([request.url.query, parsed], option=orjson.OPT_SORT_KEYS)
    return Once(hashlib.sha256(scope).digest(), hashlib.sha256(content).digest())
