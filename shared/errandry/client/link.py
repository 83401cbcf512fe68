"""Requests and event streams that survive a gateway's restart, a lost answer and a rate limit."""

import json
import os
import random
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic_core import to_jsonable_python

from errandry import __version__
from errandry.addresses import is_loopback
from errandry.client.errors import ApiError, Unreachable, refusal, unexpected_answer
from errandry.client.wires import Wire
from errandry.errors import ErrandryError

PASSING_STATUSES = {429, 502, 503, 504}
FIRST_CONTACT_S = 2
"""An address that has never answered is more likely wrong than restarting, so it is given up on sooner."""
SILENCE_S = 60
"""A connection that is quiet for this long is dead: streams have heartbeats, and a wait is asked to end sooner."""


class Backoff:
    """The pauses between the tries of one request, counted from its first failure."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._step = 0.1

    def pause(self, error: ErrandryError, patience_s: float) -> float:
        """Says how long to wait before the next try, or raises `error` if that would be past the patience."""
        now = time.monotonic()
        if self._since is None:
            self._since = now
        asked = error.retry_after if isinstance(error, ApiError) else None
        pause = (asked or 0) + self._step * random.uniform(0.5, 1)
        if now + pause - self._since > patience_s:
            raise error from None
        self._step = min(self._step * 2, 3)
        return pause


class Link:
    def __init__(self, url: str | None, api_key: str | None, retry_s: float, wire: Callable[..., Wire]) -> None:
        self._url = _checked_url(os.environ.get("ERRANDRY_URL", "") if url is None else url)
        key = _checked_key(os.environ.get("ERRANDRY_API_KEY", "") if api_key is None else api_key)
        self._headers = {"Authorization": f"Bearer {key}", "User-Agent": f"errandry-python/{__version__}"}
        self._retry_s = retry_s
        self._answered = False
        self.wire = wire(
            # Each open stream or wait holds a connection, so a cap would make ordinary calls queue behind them.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            trust_env=not is_loopback(self._url.host),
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
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())} if method == "POST" else {}
        response = await self._send(self._request(method, path, body, query, headers), Backoff())
        if response.headers.get("Content-Type", "").startswith("text/plain"):
            return response.text
        try:
            return response.json() if response.content else None
        except ValueError:
            raise unexpected_answer(f"{self._url} sent no JSON") from None

    async def frames(self, path: str, cursor: str | None) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
        """Yields a stream's frames for ever: whenever it breaks, it is opened again after the last one."""
        backoff = Backoff()
        while True:
            request = self._request("GET", path, None, {"after": cursor}, {"Accept": "text/event-stream"})
            response = await self._send(request, backoff, stream=True)
            opened, cause = time.monotonic(), "its event stream keeps closing"
            try:
                async for frame in self.wire.frames(response):
                    cursor = frame.id or cursor
                    if frame.data:
                        backoff = Backoff()
                        yield frame
            except httpx2.SSEError:
                raise unexpected_answer(f"{self._url} sent no event stream") from None
            except httpx2.TransportError as error:
                cause = _cause(error)
            finally:
                await self.wire.release(response)
            if time.monotonic() - opened > 1:  # It worked, though nothing was said: proxies close idle streams.
                backoff = Backoff()
            await self.wire.sleep(backoff.pause(self._unreachable(cause), self._retry_s))

    def _request(
        self, method: str, path: str, body: Any, query: Mapping[str, Any] | None, headers: dict[str, str]
    ) -> httpx2.Request:
        return httpx2.Request(
            method,
            str(self._url).rstrip("/") + path,
            params=given(**query or {}) or None,
            headers=self._headers | headers | ({} if body is None else {"Content-Type": "application/json"}),
            # Escaped to ASCII, so that text which UTF-8 cannot hold gets the gateway's refusal like any other fault.
            content=None if body is None else json.dumps(body, default=to_jsonable_python),
            extensions={"timeout": httpx2.Timeout(SILENCE_S, connect=5).as_dict()},
        )

    async def _send(self, request: httpx2.Request, backoff: Backoff, *, stream: bool = False) -> httpx2.Response:
        """Every request is safe to repeat, because a POST keeps one idempotency key for all its tries."""
        maybe_done = False
        error: ErrandryError
        while True:
            try:
                response = await self.wire.send(request, stream=stream)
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
                if response.status_code not in PASSING_STATUSES:
                    raise error
                maybe_done |= response.status_code != 429
            patience_s = self._retry_s if self._answered else min(self._retry_s, FIRST_CONTACT_S)
            await self.wire.sleep(backoff.pause(error, patience_s))

    def _unreachable(self, cause: str) -> Unreachable:
        detail = f"The gateway at {self._url} does not answer ({cause}). Check the URL, and that it is running."
        return Unreachable("gateway_unreachable", detail)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def route(template: str, name: str) -> str:
    """Puts an id or a name in a path so that it stays one segment, even `..` or `a/b`."""
    if name == "":
        raise ErrandryError("invalid_request", f"An empty id cannot be put in {template}. Pass the id.")
    return template.format(quote(str(name), safe="", errors="replace").replace(".", "%2E"))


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
