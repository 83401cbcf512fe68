"""The tools of one MCP server, which may be down, die or change at any time."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError
from yarl import URL

from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.settings.tools import McpServer
from errandry.tools.call import CHANGED, Invocation, Outcome, Tool
from errandry.tools.definition import MAX_DESCRIPTION_CHARS, Definition
from errandry.tools.mcp import numbers, rules
from errandry.tools.mcp.connection import McpConnection, http_statuses
from errandry.tools.mcp.listing import Listed, ascii_name, tool_names
from errandry.tools.mcp.outcomes import InputRequiredError, outcome_of
from errandry.tools.mcp.parameters import argument_names, parameters_of
from errandry.tools.results import redacted, secrets_of, url_passwords
from errandry.tools.supplier import Supplier
from errandry.tools.web import is_refusal

_RELIST_S = 30
_FIRST_RETRY_S = 1
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class UnavailableError(Exception):
    """The server is not available. The message says why, and holds no secret."""


class Server(Supplier):
    """While the server is down, its last known tools stay listed, and a call of one is `failed`."""

    def __init__(self, name: str, settings: McpServer, start_timeout_s: float, show_output: bool) -> None:
        super().__init__()
        self.prefix = ascii_name(f"{name}_")
        self.has_listed = False
        self._name = name
        self._origin = f"tools.mcp.{name}"
        self._settings = settings
        self._start_timeout_s = start_timeout_s
        self._show_output = show_output
        self._secrets = _secrets(settings)
        self._listed: list[Listed] = []
        self._diagnostics: list[str] = []
        self._closed = False
        self._connection: McpConnection | None = None
        self._client_tasks: set[asyncio.Task[None]] = set()
        self._watching: asyncio.Task[None] | None = None

    def check(self) -> None:
        """Only the first listing counts as loading. Later ones go on in the background, and nobody waits for them."""
        if self._watching is None:
            self.begin(self.relist())
            self._watching = asyncio.create_task(self._watch())

    async def relist(self) -> Outcome | None:
        """Lists the tools now. If the server does not answer, returns the `failed` outcome for a call to it."""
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
        if self._client_tasks:
            _, stuck = await asyncio.wait(self._client_tasks, timeout=10)
            for task in stuck:
                task.cancel()

    async def _watch(self) -> None:
        await self.loaded()
        retry_s = _FIRST_RETRY_S
        while True:
            await asyncio.sleep(_RELIST_S if self._connection else retry_s)
            await self.relist()
            retry_s = _FIRST_RETRY_S if self._connection else min(retry_s * 2, _RELIST_S)

    def _unavailable(self, error: UnavailableError) -> Outcome:
        return Outcome("failed", f"Not run. The MCP server {self._name} is not available: {error}.")

    async def _list(self) -> McpConnection:
        """Updates `tools`, and returns the connection, which the listing has shown to work."""
        may_be_stale = self._connection is not None and self._connection.has_answered
        if (connection := self._connection) is None:
            connection = self._connection = McpConnection(self._settings, self._show_output)
            self._client_tasks.add(connection.client_task)
            connection.client_task.add_done_callback(self._client_tasks.discard)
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
            fix = (
                ". `errandry tools check` shows what it prints."
                if self._settings.command and not self._show_output
                else ""
            )
            self.problems = [f"{self._origin}: the server is not available: {cause}{fix}"]
            raise UnavailableError(cause) from None
        self._update_tools(listed)
        self.has_listed = True
        return connection

    def _update_tools(self, listed: list[Listed]) -> None:
        if self.has_listed and listed == self._listed:
            self.problems = self._diagnostics
            return
        names = tool_names(self.prefix, [each.name for each in listed])
        tools, faults, arguments = [], [], {each.name: set[str]() for each in listed}
        for each in listed:
            try:
                parameters = parameters_of(each.schema)
                arguments[each.name] = argument_names(parameters)
                tools.append(self._tool(each, names[each.name], parameters, arguments[each.name]))
            except ValueError as error:
                faults.append(redacted(f"{self._origin}: {each.name or 'a tool'}: {error}", self._secrets))
        unmatched = rules.unmatched(self._settings, arguments)
        diagnostics = [
            f"{self._origin}: {diagnostic} None of its tools is in service until this is fixed."
            for diagnostic in unmatched
        ]
        diagnostics += [
            f"{self._origin}: idempotent: {rules.no_such_tool(name, arguments)}"
            for name in self._settings.idempotent
            if name not in arguments
        ]
        # An unmatched rule may have been meant to protect any of the tools, so none is offered.
        self.tools = [] if unmatched else tools
        self._listed = listed
        self.problems = self._diagnostics = diagnostics + faults

    def _tool(self, listed: Listed, name: str, parameters: Json, arguments: set[str]) -> Tool:
        """Raises ValueError if the tool cannot be offered."""
        if not listed.name:
            raise ValueError("it has no name. Ask the server's author to give it one.")
        if not listed.is_callable:
            raise ValueError("its x-mcp-header is not valid, so MCP forbids calling it. Tell the server's author.")
        own_rules = rules.of_tool(self._settings, listed.name, arguments, parameters.get("properties", {}))
        if nested := own_rules["bind"].keys() & arguments - parameters.get("properties", {}).keys():
            raise ValueError(
                f"bind: {quoted(min(nested))} is in an alternative of its schema, where it cannot be hidden from the "
                "model. To serve the tool unbound, give it `bind = {}`."
            )
        # A digest tells neither the model nor the operator which tool this is.
        is_renamed = name != self.prefix + ascii_name(listed.name)
        description = f"{listed.name}: {listed.description}" if is_renamed else listed.description
        definition = Definition.checked(
            {
                "name": name,
                "description": redacted(description, self._secrets, MAX_DESCRIPTION_CHARS),
                "parameters": parameters,
                "timeout_s": self._settings.timeout_s,
                "approval_ttl_s": self._settings.approval_ttl_s,
                # The server's own hint is ignored: only the operator can allow a retry.
                "idempotent": listed.name in self._settings.idempotent,
                **own_rules,
            }
        )
        # The fingerprint covers the schema as published, so that it does not depend on how that is read.
        identity = definition.without_rules() | {"parameters": listed.schema}
        return definition.tool(
            "mcp", self._origin, partial(self._run, listed.name, parameters), self._secrets, identity
        )

    async def _run(self, name: str, parameters: Json, call: Invocation) -> Outcome:
        # Listing first shows a dead server, or a changed tool, while the call is still unsent.
        call.allow(2 * self._start_timeout_s + 1)
        try:
            connection = await self._list()
        except UnavailableError as error:
            return self._unavailable(error)
        if all(tool.spec != call.spec for tool in self.tools):
            return CHANGED
        meta: Any = {"errandry/idempotency-key": call.context.idempotency_key}
        arguments = numbers.marked(call.arguments, parameters)
        statuses: list[int] = []
        token = http_statuses.set(statuses)
        try:
            async with connection.in_use() as client:
                call.sending()
                # The session's method, since the client's may send a call again.
                result = await client.session.call_tool(name, arguments, meta=meta)
        except InputRequiredError:
            return call.broken(
                f"The MCP server {self._name} asked for more input before it would finish (input_required). "
                "Errandry does not support elicitation, sampling or roots"
            )
        except ValidationError:
            return call.broken(f"The MCP server {self._name} gave a result that is not valid MCP")
        except MCPError as error:
            status = next((each for each in statuses if each // 100 != 3), 200)
            if is_refusal(status):
                return Outcome("failed", f"Refused by the MCP server with HTTP {status}: {error.message}")
            if status < 300 and error.code in _REFUSALS:
                return Outcome("failed", f"Refused by the MCP server: {error.message}")
            return call.broken(f"The MCP server {self._name} gave no result: {_cause(error)}")
        finally:
            http_statuses.reset(token)
        return outcome_of(call, result)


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
    """Headers, the credentials in URLs, and those variables that come from the environment or are named as secrets."""
    found = [value.get_secret_value().strip().rpartition(" ")[2] for value in settings.headers.values()]
    env = {name: value.get_secret_value() for name, value in settings.env.items()}
    found += [*secrets_of(os.environ), *secrets_of(env), *set(env.values()).intersection(os.environ.values())]
    found += url_passwords(settings.command or [str(settings.url)])
    if settings.url:
        with suppress(ValueError):
            found += [settings.url, *URL(settings.url).query.values()]
    return found
