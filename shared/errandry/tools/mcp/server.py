"""The tools of one MCP server, which may be down, die or change at any time."""

import asyncio
import json
import os
import re
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from yarl import URL

from errandry.settings.tools import McpServer
from errandry.tools.call import CHANGED, Call, Outcome, Source, Tool
from errandry.tools.definition import MAX_DESCRIPTION_CHARS, Definition
from errandry.tools.mcp.connection import Connection, http_statuses
from errandry.tools.results import named_secrets, redacted
from errandry.tools.supplier import Supplier

_RELIST_S = 30
_FIRST_RETRY_S = 1
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class UnavailableError(Exception):
    """Its text says why, and holds no secret."""


class Server(Supplier):
    """While the server is down, its last known tools stay listed, and a call of one is `failed`."""

    def __init__(self, name: str, settings: McpServer, start_timeout_s: float) -> None:
        super().__init__()
        self.prefix = _tool_name(f"{name}_")
        self.has_listed = False
        self._name = name
        self._origin = f"tools.mcp.{name}"
        self._settings = settings
        self._start_timeout_s = start_timeout_s
        self._secrets = _secrets(settings)
        self._listed: list[types.Tool] = []
        self._faults: list[str] = []
        self._closed = False
        self._connection: Connection | None = None
        self._holders: set[asyncio.Task[None]] = set()
        self._watching: asyncio.Task[None] | None = None

    def check(self) -> None:
        """Only the first listing counts as loading. Later ones go on in the background, and nobody waits for them."""
        if self._watching is None:
            self.begin(self.look_again())
            self._watching = asyncio.create_task(self._watch())

    async def look_again(self) -> Outcome | None:
        """Lists the tools at once. If the server does not answer, returns what becomes of a call to it."""
        try:
            await self._list()
        except UnavailableError as error:
            return self._unavailable(error)
        return None

    async def close(self) -> None:
        self._closed = True
        if self._watching is not None:
            self._watching.cancel()
        await super().close()
        if self._connection is not None:
            self._connection.close()
        if self._holders:
            _, stuck = await asyncio.wait(self._holders, timeout=10)
            for holder in stuck:
                holder.cancel()

    async def _watch(self) -> None:
        await self.loaded()
        retry_s = _FIRST_RETRY_S
        while True:
            await asyncio.sleep(_RELIST_S if self._connection else retry_s)
            await self.look_again()
            retry_s = _FIRST_RETRY_S if self._connection else min(retry_s * 2, _RELIST_S)

    def _unavailable(self, error: UnavailableError) -> Outcome:
        return Outcome("failed", f"Not run. The MCP server {self._name} is not available: {error}.")

    async def _list(self) -> Connection:
        """Brings `tools` up to date, over a connection that is thereby known to work."""
        may_be_stale = self._connection is not None and self._connection.has_answered
        if (connection := self._connection) is None:
            connection = self._connection = Connection(self._settings)
            self._holders.add(connection.holder)
            connection.holder.add_done_callback(self._holders.discard)
        try:
            async with asyncio.timeout(self._start_timeout_s):
                listed = await connection.tools()
        except Exception as error:  # The SDK passes on the errors of its transports, bare or in groups.
            # A server that is only busy with a call keeps its connection.
            if self._connection is connection and not (connection.calls and isinstance(error, TimeoutError)):
                self._connection = None
                connection.close_when_unused()
            if may_be_stale and not self._closed and self._connection is not connection:
                return await self._list()
            cause = redacted(_cause(error), self._secrets)
            self.problems = [f"{self._origin}: the server is not available: {cause}"]
            raise UnavailableError(cause) from None
        self._adopt(listed)
        self.has_listed = True
        return connection

    def _adopt(self, listed: list[types.Tool]) -> None:
        if listed == self._listed:
            self.problems = self._faults
            return
        tools, faults = [], []
        for each in listed:
            document = {
                "name": self.prefix + _tool_name(each.name),
                "description": redacted(each.description or "", self._secrets, MAX_DESCRIPTION_CHARS),
                "parameters": each.input_schema,
                "timeout_s": self._settings.timeout_s,
                "approval_ttl_s": self._settings.approval_ttl_s,
                # The server's own hint is not taken: only the operator can allow a second try.
                "idempotent": each.name in self._settings.idempotent,
            }
            try:
                spec = Definition.checked(document).spec("mcp")
                tools.append(Tool(spec, self._origin, partial(self._run, each.name), self._secrets))
            except ValueError as error:
                faults.append(redacted(f"{self._origin}: {each.name}: {error}", self._secrets))
        self._listed, self._faults = listed, faults
        self.tools, self.problems = tools, faults

    async def _run(self, name: str, call: Call) -> Outcome:
        # Listing first shows a dead server, or a changed tool, while the call is still unsent.
        call.allow(2 * self._start_timeout_s + 1)
        try:
            connection = await self._list()
        except UnavailableError as error:
            return self._unavailable(error)
        if all(tool.spec != call.spec for tool in self.tools):
            return CHANGED
        meta: Any = {"errandry/idempotency-key": call.context.idempotency_key}
        statuses: list[int] = []
        token = http_statuses.set(statuses)
        try:
            async with connection.in_use() as client:
                call.sending()
                # The session's method, since the client's may send a call again.
                result = await client.session.call_tool(name, dict(call.arguments), meta=meta)
        except MCPError as error:
            status = next((each for each in statuses if each // 100 != 3), 200)
            if 400 <= status < 500:
                return Outcome("failed", f"Refused by the MCP server with HTTP {status}: {error.message}")
            if status < 300 and error.code in _REFUSALS:
                return Outcome("failed", f"Refused by the MCP server: {error.message}")
            return call.broken(f"The MCP server {self._name} gave no result: {_cause(error)}")
        finally:
            http_statuses.reset(token)
        return _outcome(result)


def _tool_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text)


def _outcome(result: types.CallToolResult) -> Outcome:
    parts, sources = [], []
    for block in result.content:
        if isinstance(block, types.TextContent):
            parts.append(block.text)
        elif isinstance(block, types.ResourceLink):
            sources.append(Source(title=block.title or block.name, url=str(block.uri)))
            parts.append(f"{sources[-1]['title']}: {block.uri}")
        elif isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
            parts.append(block.resource.text)
        else:
            parts.append(f"[{block.type} left out: it is not text]")
    if not parts and result.structured_content is not None:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return Outcome("failed" if result.is_error else "succeeded", "\n".join(parts), sources)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error.__cause__ or error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return "it could not be reached"
    if isinstance(error, ConnectionClosedError):
        return "it exited or closed the connection"
    return error.message.rstrip(".") if isinstance(error, MCPError) else type(error).__name__


def _secrets(settings: McpServer) -> list[str]:
    """Headers, the URL's credentials, and those variables that come from the environment or are named as secrets."""
    found = [value.get_secret_value().strip().rpartition(" ")[2] for value in settings.headers.values()]
    env = {name: value.get_secret_value() for name, value in settings.env.items()}
    found += [*named_secrets(os.environ), *named_secrets(env), *set(env.values()).intersection(os.environ.values())]
    if settings.url:
        with suppress(ValueError):
            found += [settings.url, URL(settings.url).password or "", *URL(settings.url).query.values()]
    return found
