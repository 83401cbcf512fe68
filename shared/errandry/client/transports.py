"""The only code that differs between the two clients: HTTP I/O and sleeping.

Everything above a transport is written once, as coroutines. On a `BlockingTransport` they never suspend, so `Client`
runs them to their end without an event loop.
"""

import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import httpx2

MAX_EVENT_BYTES = 64_000_000
UPLOADS_AT_ONCE = 16


class Transport(Protocol):
    async def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        """Reads the whole response, unless `stream` is true and the status is 2xx."""

    async def upload(self, request: httpx2.Request) -> httpx2.Response:
        """As `send`, for a body that is large, and that the server may refuse before it has all of it."""

    def frames(self, response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]: ...

    def lines(self, response: httpx2.Response) -> AsyncIterator[str]: ...

    def pieces(self, response: httpx2.Response) -> AsyncIterator[bytes]: ...

    async def release(self, response: httpx2.Response) -> None: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class AsyncTransport:
    def __init__(self, **options: Any) -> None:
        self._http = httpx2.AsyncClient(**options)
        self._options = options
        self._uploads: tuple[httpx2.Client, ThreadPoolExecutor] | None = None

    async def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        response = await self._http.send(request, stream=stream)
        if not response.is_success:
            await response.aread()
        return response

    async def upload(self, request: httpx2.Request) -> httpx2.Response:
        """Uses a thread: asyncio closes a socket whose write fails, and with it drops the refusal that has arrived."""
        import asyncio

        self._uploads = self._uploads or (httpx2.Client(**self._options), ThreadPoolExecutor(UPLOADS_AT_ONCE))
        client, threads = self._uploads
        return await asyncio.wrap_future(threads.submit(client.send, request))

    def frames(self, response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
        return aiter(httpx2.EventSource(response, MAX_EVENT_BYTES))

    def lines(self, response: httpx2.Response) -> AsyncIterator[str]:
        return response.aiter_lines()

    def pieces(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        return response.aiter_bytes()

    async def release(self, response: httpx2.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        import asyncio  # Users of the blocking client need not load it.

        await asyncio.sleep(seconds)

    async def close(self) -> None:
        if self._uploads:
            client, threads = self._uploads
            threads.shutdown(wait=False)
            client.close()
        await self._http.aclose()


class BlockingTransport:
    def __init__(self, **options: Any) -> None:
        self._http = httpx2.Client(**options)

    async def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        response = self._http.send(request, stream=stream)
        if not response.is_success:
            response.read()
        return response

    async def upload(self, request: httpx2.Request) -> httpx2.Response:
        return self._http.send(request)

    async def frames(self, response: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
        for frame in httpx2.EventSource(response, MAX_EVENT_BYTES):
            yield frame

    async def lines(self, response: httpx2.Response) -> AsyncIterator[str]:
        for line in response.iter_lines():
            yield line

    async def pieces(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        for piece in response.iter_bytes():
            yield piece

    async def release(self, response: httpx2.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()
