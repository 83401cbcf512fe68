"""Responses that are streamed: server-sent events, JSON Lines and exports."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, suppress
from typing import TypeVar

from fastapi import Response
from starlette.types import Receive, Scope, Send

T = TypeVar("T")

HEARTBEAT = b": ping\n\n"

_HEADERS = [
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
    (b"x-content-type-options", b"nosniff"),
]
# Legal inside JSON and SSE, but many line readers split on them.
_LINE_LIKE = [(chr(point).encode(), b"\\u%04x" % point) for point in (0x85, 0x2028, 0x2029)]


def one_line(encoded: bytes) -> bytes:
    if not encoded.isascii():
        for character, escape in _LINE_LIKE:
            encoded = encoded.replace(character, escape)
    return encoded


def data_line(encoded: bytes) -> bytes:
    return b"data: %b\n\n" % one_line(encoded)


async def until_disconnect(receive: Receive, work: Awaitable[T]) -> T | None:
    """Cancels `work`, and returns None, if the client hangs up. The request's body must have been read."""

    async def hang_up() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        if not waiting.expired():
            waiting.reschedule(0)

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as waiting:
            listener = asyncio.create_task(hang_up())
            try:
                return await work
            finally:
                listener.cancel()
    return None


class Stream(Response):
    """The headers wait for the first chunk, so whatever is raised before it is still answered as a problem."""

    def __init__(
        self, chunks: AsyncGenerator[bytes, None], status_code: int = 200, media_type: str | None = None
    ) -> None:
        super().__init__(status_code=status_code, media_type=media_type)
        self._chunks = chunks
        del self.headers["content-length"]
        self.headers["content-type"] = f"{self.media_type}; charset=utf-8"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._chunks) as chunks:
            first = await anext(chunks)
            headers = [*self.raw_headers, *_HEADERS]
            await send({"type": "http.response.start", "status": self.status_code, "headers": headers})
            await until_disconnect(receive, self._relay(first, send))

    async def _relay(self, chunk: bytes | None, send: Send) -> None:
        while chunk is not None:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            chunk = await anext(self._chunks, None)
        await send({"type": "http.response.body", "body": b""})


class EventStream(Stream):
    media_type = "text/event-stream"


class JsonLines(Stream):
    media_type = "application/jsonl"
