"""Requests and event streams that survive a gateway's restart, a lost answer and a rate limit."""

import os
import random
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from decimal import Decimal
from importlib import metadata
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec
from pydantic_core import to_jsonable_python

from errandry.client.contents import Content
from errandry.client.errors import ApiError, InvalidRequest, Unreachable, refusal, unexpected_answer
from errandry.client.transports import Transport
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.addresses import is_loopback
from errandry.formats.json_limits import json_diagnostic
from errandry.runtime.proxies import Proxies

RETRYABLE_STATUSES = {429, 502, 503, 504}
FIRST_CONTACT_RETRY_S = 2
"""The retry limit for an address that has never answered, which is more likely wrong than restarting."""
READ_TIMEOUT_S = 60
"""A connection that is silent for this long is dead: streams have heartbeats, and long polls end sooner."""
LARGE_BODY_BYTES = 65_536


class Backoff:
    """The pauses between the tries of one request, counted from its first failure."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._step = 0.1

    def pause(self, error: ErrandryError, timeout_s: float) -> float:
        """Returns the delay before the next try, or raises `error` if that try would come after `timeout_s`."""
        now = time.monotonic()
        if self._since is None:
            self._since = now
        asked = error.retry_after if isinstance(error, ApiError) else None
        pause = (asked or 0) + self._step * random.uniform(0.5, 1)
        if now + pause - self._since > timeout_s:
            raise error from None
        self._step = min(self._step * 2, 3)
        return pause


class Session:
    def __init__(
        self, url: str | None, api_key: str | None, retry_s: float, transport: Callable[..., Transport]
    ) -> None:
        self._url = _checked_url(os.environ.get("ERRANDRY_URL", "") if url is None else url)
        key = _checked_key(os.environ.get("ERRANDRY_API_KEY", "") if api_key is None else api_key)
        self._headers = {
            "Authorization": f"Bearer {key}",
            "User-Agent": f"errandry-python/{metadata.version('errandry')}",
        }
        self._retry_s = retry_s
        self._answered = False
        local = is_loopback(self._url.host)
        self.transport = transport(
            # Each open stream or wait holds a connection, so a cap would make ordinary calls queue behind them.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            proxy=None if local else Proxies(_proxy_schemes()).for_url(str(self._url)),
            verify=httpx2.create_ssl_context(trust_env=not local),
            trust_env=False,
        )

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Returns the answer's JSON, its text if it is plain text, or None if it is empty."""
        headers = _once(idempotency_key) if method in ("POST", "PUT", "PATCH") else {}
        return await self._answer(self._request(method, path, body, query, headers))

    async def post_file(
        self, path: str, content: Content, name: str, media_type: str | None, idempotency_key: str | None
    ) -> Any:
        form = {"file": (name, content, media_type)}
        return await self._answer(self._request("POST", path, None, None, _once(idempotency_key), files=form))

    async def put_file(self, path: str, content: Content, media_type: str | None) -> Any:
        headers = {"Content-Length": str(content.size), "Content-Type": media_type or "application/octet-stream"}
        return await self._answer(
            self._request("PUT", path, None, None, headers | _once(None), content=_Repeatable(content))
        )

    async def _answer(self, request: httpx2.Request) -> Any:
        response = await self._send(request, Backoff())
        if response.headers.get("Content-Type", "").startswith("text/plain"):
            return response.text
        try:
            return jsontext.loads(response.content) if response.content else None
        except ValueError:
            raise unexpected_answer(f"{self._url} sent no JSON") from None

    async def frames(self, path: str, cursor: str | None) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        """Yields a stream's frames for ever. When the stream breaks, reconnects from the last frame's id."""
        backoff = Backoff()
        while True:
            request = self._request("GET", path, None, {"after": cursor}, {"Accept": "text/event-stream"})
            response = await self._send(request, backoff, stream=True)
            opened, cause = time.monotonic(), "its event stream keeps closing"
            try:
                async for frame in self.transport.frames(response):
                    cursor = frame.id or cursor
                    if frame.data:
                        backoff = Backoff()
                        yield frame
            except httpx2.SSEError:
                raise unexpected_answer(f"{self._url} sent no event stream") from None
            except httpx2.TransportError as error:
                cause = _cause(error)
            finally:
                await self.transport.release(response)
            if time.monotonic() - opened > 1:  # The stream worked, but was idle: proxies close idle streams.
                backoff = Backoff()
            await self.transport.sleep(backoff.pause(self._unreachable(cause), self._retry_s))

    async def lines(self, path: str) -> AsyncGenerator[Any, None]:
        """Yields the values of a JSON Lines answer. It cannot be resumed, so a break raises `Unreachable`."""
        response = await self._send(self._request("GET", path, None, None, {}), Backoff(), stream=True)
        try:
            async for line in self.transport.lines(response):
                yield jsontext.loads(line)
        except ValueError:
            raise unexpected_answer(f"{self._url} sent a line that is not JSON") from None
        except httpx2.TransportError as error:
            raise self._unreachable(_cause(error)) from None
        finally:
            await self.transport.release(response)

    async def pieces(self, path: str) -> AsyncGenerator[bytes, None]:
        """Yields an answer's bytes as they arrive. It cannot be resumed, so a break raises `Unreachable`."""
        response = await self._send(self._request("GET", path, None, None, {}), Backoff(), stream=True)
        try:
            async for piece in self.transport.pieces(response):
                yield piece
        except httpx2.TransportError as error:
            detail = f"The download was cut off ({_cause(error)}). Ask for it again."
            raise Unreachable("gateway_unreachable", detail) from None
        finally:
            await self.transport.release(response)

    def _request(
        self, method: str, path: str, body: Any, query: Mapping[str, Any] | None, headers: dict[str, str], **file: Any
    ) -> httpx2.Request:
        return httpx2.Request(
            method,
            str(self._url).rstrip("/") + path,
            params=given(**query or {}) or None,
            headers=self._headers | headers | ({} if body is None else {"Content-Type": "application/json"}),
            extensions={"timeout": httpx2.Timeout(READ_TIMEOUT_S, connect=5).as_dict()},
            **(file if body is None else {"content": _encoded(body)}),
        )

    async def _send(self, request: httpx2.Request, backoff: Backoff, *, stream: bool = False) -> httpx2.Response:
        """Every request is safe to repeat, because a change keeps one idempotency key for all its tries."""
        maybe_done = False
        is_upload = not isinstance(request.stream, httpx2.ByteStream) or len(request.content) > LARGE_BODY_BYTES
        error: ErrandryError
        while True:
            try:
                response = await (
                    self.transport.upload(request) if is_upload else self.transport.send(request, stream=stream)
                )
            except httpx2.TransportError as failure:
                error = self._unreachable(_cause(failure))
                connected = not isinstance(failure, httpx2.ConnectError | httpx2.ConnectTimeout)
                maybe_done |= connected
                self._answered |= connected
            else:
                self._answered = True
                if response.is_success:
                    return response
                if maybe_done and request.method == "DELETE" and response.status_code == 404:
                    return httpx2.Response(204)
                error = refusal(response)
                if response.status_code not in RETRYABLE_STATUSES:
                    raise error
                maybe_done |= response.status_code != 429
            timeout_s = self._retry_s if self._answered else min(self._retry_s, FIRST_CONTACT_RETRY_S)
            await self.transport.sleep(backoff.pause(error, timeout_s))

    def _unreachable(self, cause: str) -> Unreachable:
        detail = f"The gateway at {self._url} does not answer ({cause}). Check the URL, and that it is running."
        return Unreachable("gateway_unreachable", detail)


class _Repeatable:
    """A body that begins again at each try. httpx2 would go on from where a file had been read to."""

    def __init__(self, content: Content) -> None:
        self._content = content

    def __iter__(self) -> Iterator[bytes]:
        return self._content.pieces()


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def route(template: str, *names: str) -> str:
    """Puts ids or names in a path so that each stays one segment, even `..` or `a/b`."""
    if "" in names:
        raise ErrandryError("invalid_request", f"An empty id cannot be put in {template}. Pass the id.")
    return template.format(*(quote(str(name), safe="", errors="replace").replace(".", "%2E") for name in names))


def _once(idempotency_key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}


def _encoded(body: Any) -> bytes:
    """Encodes `body`. Raises the gateway's 422 for a value that JSON cannot carry: NaN would arrive as null."""
    plain = msgspec.to_builtins(body, builtin_types=[Decimal], enc_hook=to_jsonable_python)
    if diagnostic := json_diagnostic(plain):
        raise InvalidRequest(
            422, {"status": 422, "code": "invalid_request", "detail": f"The body {diagnostic}. Remove that."}
        )
    return jsontext.dumps(plain)


def _proxy_schemes() -> tuple[str, ...]:
    """httpx2 speaks SOCKS 5 only where its `socks` extra is installed."""
    return ("http", "https", "socks5", "socks5h") if find_spec("socksio") else ("http", "https")


def _cause(error: httpx2.TransportError) -> str:
    return str(error) or type(error).__name__


def _checked_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or (url.port or 0) > 65535:
        raise ErrandryError("invalid_url", "Pass url, or set ERRANDRY_URL, to an address like http://127.0.0.1:8400.")
    return url


def _checked_key(text: str) -> str:
    key = text.strip()
    if not key:
        raise ErrandryError("missing_api_key", "No API key. Pass api_key, or set ERRANDRY_API_KEY.")
    if not (key.isascii() and key.isprintable()):
        raise ErrandryError("invalid_api_key", "The API key holds a character that no key has. Copy it again.")
    return key
