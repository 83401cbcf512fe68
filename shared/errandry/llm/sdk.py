"""The `openai` package's client, set up to send bytes and give raw bytes back, with no retries of its own."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from errandry import __version__
from errandry.addresses import is_loopback
from errandry.llm.complaints import MAX_BODY_BYTES, Complaint, Refused
from errandry.settings.models import ModelProfile

CONNECT_S = 10
KEEP_ALIVE_S = 30


class Sdk(openai.AsyncOpenAI):
    def __init__(self, profile: ModelProfile) -> None:
        self._profile = profile
        self._first_requests: dict[str, httpx2.Request] = {}
        super().__init__(
            base_url=profile.address,
            api_key="unused",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_S),
            http_client=openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=KEEP_ALIVE_S),  # To aiohttp, 0 is no limit.
                trust_env=not is_loopback(urlsplit(profile.base_url).hostname or ""),
                event_hooks={"response": [_raise_refusal]},
            ),
        )
        headers = {"Authorization": profile.authorization or openai.omit, "x-stainless-retry-count": openai.omit}
        # The last two only spare the package a deep copy of its defaults on every call.
        self._options: openai.RequestOptions = {"headers": headers, "params": {}, "security": {}}

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """What the package takes from `OPENAI_*` variables goes to OpenAI alone."""
        return (super().default_headers if self._profile.server == "openai" else {}) | {
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": f"errandry/{__version__}",
            # llama.cpp offers to keep a connection, and then closes it after a stream.
            "Connection": "close" if self._profile.server == "llama.cpp" else "keep-alive",
        }

    async def open(self, path: str, body: bytes) -> httpx2.Response:
        """The response with its body still unread. Raises `Refused` for an error status."""
        return await self.post(path, cast_to=httpx2.Response, content=body, options=self._options, stream=True)

    def _build_request(self, options: Any, **more: Any) -> httpx2.Request:
        """Working out the URL and headers is 40% of a call's CPU, and they are the same every time."""
        if (first := self._first_requests.get(options.url)) is None:
            first = self._first_requests[options.url] = super()._build_request(options, **more)
        request = httpx2.Request(
            "POST",
            first.url,
            headers=first.headers,
            stream=httpx2.ByteStream(options.content),
            extensions=first.extensions,
        )
        request.headers["Content-Length"] = str(len(options.content))
        request.read()
        return request


def transport_of(response: httpx2.Response) -> asyncio.Transport | None:
    """The socket that a body is still arriving on. No public name leads to it; without it, reads are not paced."""
    try:
        transport: asyncio.Transport | None = response.stream._stream._aiohttp_response.connection.transport  # type: ignore[union-attr]
    except AttributeError:
        return None
    return transport


async def _raise_refusal(response: httpx2.Response) -> None:
    """Comes before the package's own handling, which would read an error's body without a limit."""
    if response.status_code < 300 or response.has_redirect_location:
        return
    body = b""
    async for data in response.aiter_bytes():
        body += data
        if len(body) >= MAX_BODY_BYTES:
            break
    raise Refused(Complaint.read(response.status_code, body, response.headers))
