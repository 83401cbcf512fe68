"""The SDK's server, run once for each request, so that nothing of a client stays in this process."""

import asyncio
import json
import logging
from itertools import count
from typing import Any

from fastapi import Request, Response
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from errandry import __version__
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import Refused, catalog
from errandry.store.addressing import ServedTask
from errandry.store.pages import Paging
from errandry_services.gateway.mcp import elicitation, results
from errandry_services.gateway.mcp.calls import ToolCall
from errandry_services.gateway.mcp.handles import Client
from errandry_services.gateway.mcp.tools import TaskTool, data_description, given_arguments, safe_name

PAGE_SIZE = 100

_INSTRUCTIONS = (
    "Each tool is a task that asks for what it needs, and then writes a draft. Pass its questions on to the user, and "
    "their answers back with the result's `handle`. Only a person can approve a call that a task proposes."
)

Context = ServerRequestContext[Any, Any]
CallResult = types.CallToolResult | types.InputRequiredResult

logger = logging.getLogger(__name__)


class _Exchange(Response):
    """Hands a request, whose body has been read and checked, to the SDK."""

    def __init__(self, client: Client, raw: bytes, message: Any) -> None:
        super().__init__()
        self.client, self.message = client, message
        """`message` has every digit of its numbers, which the SDK would round."""
        self._unread: list[Message] = [{"type": "http.request", "body": raw}]
        self._has_started = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        self._send = send
        limit = self.client.caller.gateway.settings.limits.body_bytes
        manager = StreamableHTTPSessionManager(_SERVER, stateless=True, max_request_body_size=limit)
        async with manager.run():
            await manager.handle_request({**scope, "exchange": self}, receive_again, self._relay)

    async def write(self, frame: bytes) -> None:
        """Adds a frame to the event stream with which the SDK answers an older client."""
        await self._has_started.wait()
        await self._send({"type": "http.response.body", "body": frame, "more_body": True})

    async def _relay(self, message: Message) -> None:
        is_start = message["type"] == "http.response.start"
        is_initialize = is_start and message["status"] == 200 and self.message.get("method") == "initialize"
        if is_initialize and (session_id := elicitation.new_session_id(self.message)):
            MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = session_id
        await self._send(message)
        self._has_started.set()


async def respond(client: Client, request: Request) -> Response:
    message = await request.json()
    if isinstance(message, dict) and "id" in message and "method" not in message and {"result", "error"} & set(message):
        await elicitation.take_response(client, message)
        return Response(status_code=202)
    return _Exchange(client, await request.body(), message)


def _exchange(context: Context) -> _Exchange:
    assert context.request
    exchange: _Exchange = context.request.scope["exchange"]
    return exchange


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    caller, paging = _exchange(context).client.caller, Paging(params.cursor if params else None, PAGE_SIZE)
    try:
        tasks, cursor = await catalog.served_tasks(caller.gateway.db, caller.tenant, paging)
        tools = [_listed(await TaskTool.of(caller, ServedTask(*each))) for each in tasks]
    except (Refused, ErrandryError) as error:
        raise MCPError(types.INTERNAL_ERROR, results.refusal(error)["error"]["detail"]) from None
    return types.ListToolsResult(tools=tools, next_cursor=cursor)


def _listed(tool: TaskTool) -> types.Tool:
    return types.Tool(
        name=safe_name(tool.task.name_for_system),
        title=tool.task.title(),
        description=tool.description,
        input_schema=_rounded(tool.input_schema),
        output_schema=results.output_schema(data_description(tool.task)),
    )


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> CallResult:
    # When a client hangs up, the SDK cancels every `await` from then on, also those that give back a connection.
    task = asyncio.create_task(_answer(context, params))
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()


async def _answer(context: Context, params: types.CallToolRequestParams) -> CallResult:
    exchange, steps = _exchange(context), count(1)

    async def report(stage: str) -> None:
        await context.session.report_progress(next(steps), message=stage)

    call = ToolCall(exchange.client, params.name, given_arguments(exchange.message["params"].get("arguments")), report)
    try:
        found = await _run(context, params, call)
    except (Refused, ErrandryError) as error:
        found = results.refusal(error)
        if error.code == "task_not_found":
            raise MCPError(types.INVALID_PARAMS, found["error"]["detail"]) from None
    except Exception:  # The SDK would send an older client the exception's message.
        logger.exception("A tool call failed")
        found = results.refusal(Refused("internal_error"))
    if isinstance(found, types.InputRequiredResult):
        return found
    found |= call.reference
    text = types.TextContent(text=jsontext.spaced(found))
    return types.CallToolResult(content=[text], structured_content=_rounded(found), is_error=found["status"] == "error")


async def _run(
    context: Context, params: types.CallToolRequestParams, call: ToolCall
) -> Json | types.InputRequiredResult:
    assert context.request
    is_modern, asked = context.protocol_version in MODERN_PROTOCOL_VERSIONS, None
    if is_modern:
        can_ask = elicitation.takes_forms(context.session.client_capabilities)
    else:
        can_ask = elicitation.session_takes_forms(context.request.headers.get(MCP_SESSION_ID_HEADER, ""))
    if params.request_state is None:
        replies = await call.begin()
    else:
        asked, replies = await elicitation.take_input(call, params), await call.replies()
    while True:
        approval = results.last_call(replies := await call.wait(replies))
        is_due = approval and (approval["status"], approval["approver"]) == ("pending", "user")
        if not (can_ask and approval and is_due) or approval["id"] == asked or results.open_turns(replies):
            return results.result(replies)
        if is_modern:
            return elicitation.input_required(call, approval)
        await elicitation.ask_on_stream(call, approval, replies["sequence"], _exchange(context).write)
        asked, replies = approval["id"], await call.replies()


def _rounded(value: Json) -> Json:
    """The SDK would write a number that a float cannot hold as a string."""
    rounded: Json = json.loads(jsontext.dumps(value))
    return rounded


_SERVER: Server[Any] = Server(
    "errandry",
    version=__version__,
    title="Errandry",
    instructions=_INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    get_tool_input_schema=lambda _: None,  # No argument travels in a header, so a call need not list all tools first.
)
_SERVER.middleware.clear()  # Its spans would hold errors' messages, which may quote a user.
