"""One connection to an MCP server."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from errandry.runtime.keeper import kept
from errandry.settings.tools import McpServer
from errandry.tools.mcp import numbers
from errandry.tools.mcp.listing import Listed, list_tools, shield_listing
from errandry.tools.mcp.outcomes import screen_result

http_statuses: ContextVar[list[int]] = ContextVar("http_statuses")
"""Set by a caller to learn the statuses of its own POSTs: the SDK reports a 4xx and a 5xx as one error."""

# httpx2 logs each request's URL, which may hold a key.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class McpConnection:
    """The SDK's client runs in its own task: the task that enters it must exit it, and its errors cancel that task."""

    def __init__(self, settings: McpServer, show_output: bool) -> None:
        self.calls = 0
        self.has_answered = False
        self._retired = False
        self._settings = settings
        self._show_output = show_output
        self._ready = asyncio.Event()
        self._closing = asyncio.Event()
        self._client: Client | None = None
        self._error: Exception = ConnectionError("the connection was closed")
        self.client_task = asyncio.create_task(self._run_client())

    async def _connected(self) -> Client:
        await self._ready.wait()
        if self._client is None:
            raise self._error
        return self._client

    async def tools(self) -> list[Listed]:
        tools = await list_tools(await self._connected())
        self.has_answered = True
        return tools

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[Client]:
        self.calls += 1
        try:
            yield await self._connected()
        finally:
            self.calls -= 1
            if self._retired:
                self.close_when_unused()

    def close_when_unused(self) -> None:
        self._retired = True
        if not self.calls:
            self.close()

    def close(self) -> None:
        """Starts closing. `client_task` ends when a stdio server's process is gone."""
        if not self._closing.is_set() and not self._ready.is_set():
            self.client_task.cancel()
        self._closing.set()
        self._ready.set()

    async def _run_client(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                self._client = await self._open(stack)
                self._ready.set()
                await self._closing.wait()
        except Exception as error:  # Raised again, to whoever needs the connection.
            self._error = error
        finally:
            self._client = None
            self._ready.set()

    async def _open(self, stack: AsyncExitStack) -> Client:
        settings = self._settings
        if settings.command:
            program, *arguments = kept(settings.command)
            env = {name: value.get_secret_value() for name, value in settings.env.items()}
            parameters = StdioServerParameters(command=program, args=arguments, env=env, cwd=settings.cwd)
            shown = sys.__stderr__ if self._show_output else None
            errlog = shown or stack.enter_context(await asyncio.to_thread(Path(os.devnull).open, "w"))
            transport = numbers.over_stdio(stdio_client(parameters, errlog=errlog))
        else:
            http = httpx2.AsyncClient(
                headers={name: value.get_secret_value().strip() for name, value in settings.headers.items()},
                # A stale connection would leave it unknown whether a call had arrived.
                transport=numbers.HttpTransport(limits=httpx2.Limits(max_keepalive_connections=0), trust_env=False),
                timeout=httpx2.Timeout(10, read=None),
                trust_env=False,
                event_hooks={"response": [_note_status]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(str(settings.url), http_client=http, keep_open_on_network_error=True)
        identity = types.Implementation(name="errandry", version=metadata.version("errandry"))
        client = Client(
            transport,
            client_info=identity,
            cache=None,
            validate_tool_results=False,
            middleware=[shield_listing, screen_result],
        )
        return await stack.enter_async_context(client)


async def _note_status(response: httpx2.Response) -> None:
    if response.request.method == "POST":
        http_statuses.get([]).append(response.status_code)
