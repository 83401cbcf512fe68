"""Sends numbers with all their digits. The SDK would write a `Decimal` as a string, and takes no other encoder.

So such a number passes through the SDK as a marked string, and loses its mark and its quotes as it is written.
Over stdio, that relies on the SDK writing a message with `model_dump_json`, which it does not promise. So
pyproject.toml holds the SDK to one minor version, and tests/tools/test_digits.py fails if this changes.
"""

import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import httpx2
from mcp import types
from mcp.client import Transport
from mcp.shared.message import SessionMessage

from errandry.formats.schemas import argument_diagnostic
from errandry.tools.decimals import has_decimals, replace_decimals

_MARK = secrets.token_hex(16)
_MARKED = re.compile(f'"{_MARK}([-+.0-9E]+)"')


def marked(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Where the schema asks for a number or a string, as it does for a decimal, the server gets a string.

    Most servers would round a number as they parse it.
    """

    def fits(stand_in: Any) -> bool:
        return not argument_diagnostic(schema, replace_decimals(arguments, stand_in))

    # A field that also accepts a list is untyped, so the server would not read a string there as a number.
    as_text = has_decimals(arguments) and fits(str) and not fits(lambda _: [])
    return dict(replace_decimals(arguments, str if as_text else lambda number: f"{_MARK}{number}"))


def _unmarked(text: str) -> str:
    return _MARKED.sub(r"\1", text)


class HttpTransport(httpx2.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if body := _unmarked((await request.aread()).decode()).encode():
            headers = request.headers.copy()
            headers["Content-Length"] = str(len(body))
            request = httpx2.Request(
                request.method, request.url, headers=headers, content=body, extensions=request.extensions
            )
        return await super().handle_async_request(request)


class _Request(types.JSONRPCRequest):
    def model_dump_json(self, **options: Any) -> str:
        return _unmarked(super().model_dump_json(**options))


@dataclass
class _Writer:
    stream: Any

    async def send(self, item: SessionMessage) -> None:
        if isinstance(item.message, types.JSONRPCRequest):
            item = replace(item, message=_Request(**item.message.model_dump(exclude_unset=True)))
        await self.stream.send(item)

    async def aclose(self) -> None:
        await self.stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


@asynccontextmanager
async def over_stdio(transport: Transport) -> AsyncIterator[tuple[Any, Any]]:
    async with transport as (reader, writer):
        yield reader, _Writer(writer)
