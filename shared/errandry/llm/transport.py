"""Carries the `openai` package's requests over aiohttp, and gives access to each response's socket.

The package's own aiohttp transport hides the socket. `Pacer` needs it: without pausing the socket, reading a reply at
a real model's pace takes nearly twice the CPU.
"""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property

import aiohttp
import httpx2

from errandry.conversation.calls import ModelError
from errandry.errors import ErrandryError
from errandry.runtime.proxies import Proxies

CONNECT_S = 10
KEEP_ALIVE_S = 30

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_S)
_READ_BYTES = 16_384


class AiohttpTransport(httpx2.AsyncBaseTransport):
    def __init__(self, trust_env: bool) -> None:
        """With `trust_env`, the usual proxy and certificate variables apply."""
        self._tls = httpx2.create_ssl_context(trust_env=trust_env)
        # aiohttp's own `trust_env` would read these in a thread for every request, and send passwords from ~/.netrc.
        self._proxies = Proxies() if trust_env else None

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S, ssl=self._tls)
        # httpx2 keeps the cookies and decompresses the body.
        return aiohttp.ClientSession(
            connector=connector, timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            answer = await self._session.request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=self._proxy_for(request.url),
            )
        except aiohttp.ClientConnectionError as error:
            raise httpx2.NetworkError(str(error)) from error
        return httpx2.Response(
            answer.status, headers=answer.raw_headers, stream=_Body(answer), extensions={"aiohttp": answer}
        )

    async def aclose(self) -> None:
        await self._session.close()

    def _proxy_for(self, url: httpx2.URL) -> str | None:
        try:
            return self._proxies.for_url(str(url)) if self._proxies else None
        except ErrandryError as error:
            raise ModelError("fatal", error.code, error.detail) from None


class _Body(httpx2.AsyncByteStream):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self._answer = answer

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._answer.content.iter_chunked(_READ_BYTES)

    async def aclose(self) -> None:
        self._answer.release()
        await self._answer.wait_for_close()


def socket_of(response: httpx2.Response) -> asyncio.Transport | None:
    """The socket that the body is arriving on, or None once all of it has arrived."""
    answer: aiohttp.ClientResponse = response.extensions["aiohttp"]
    return answer.connection.transport if answer.connection else None
