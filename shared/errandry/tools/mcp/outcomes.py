"""Turns the result of an MCP call into an outcome."""

import json
from typing import Any

from mcp import types
from mcp.client import MCPMessage, SendNext

from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.tools.call import Invocation, Outcome, ToolSource


class InputRequiredError(Exception):
    """The server answered a call with a request of its own."""


async def screen_result(message: MCPMessage[Any], send: SendNext) -> Json:
    """Middleware. It sees a result before the SDK, which refuses one that has only `structuredContent`."""
    result = await send(message)
    if message.method != "tools/call":
        return result
    if result.get("resultType") == "input_required":
        raise InputRequiredError
    return result | {"content": result.get("content") or []} if "structuredContent" in result else result


def outcome_of(call: Invocation, result: types.CallToolResult) -> Outcome:
    parts, sources = [], []
    for block in result.content:
        if isinstance(block, types.TextContent):
            parts.append(block.text)
        elif isinstance(block, types.ResourceLink):
            sources.append(ToolSource(title=block.title or block.name, url=str(block.uri)))
            parts.append(f"{sources[-1]['title']}: {block.uri}")
        elif isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
            parts.append(block.resource.text)
        else:
            parts.append(f"[{block.type} left out: it is not text]")
    if result.structured_content is not None and not (parts and _repeats_content(result, parts)):
        parts.append(jsontext.spaced(result.structured_content))
    if result.is_error:
        # The protocol has one flag for a refusal and for a handler that crashed after its work.
        return Outcome("unknown", "\n".join([call.broken("The tool reported an error").result, *parts]), sources)
    return Outcome("succeeded", "\n".join(parts), sources)


def _repeats_content(result: types.CallToolResult, texts: list[str]) -> bool:
    """Most servers send the same data both ways, and SDKs wrap what is not an object, as in {"result": …}."""
    values = [_parsed(text) for text in texts]
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    shown = [*texts, *values, texts, values, blocks]
    data = result.structured_content
    return data in shown or (isinstance(data, dict) and len(data) <= 1 and all(each in shown for each in data.values()))


def _parsed(text: str) -> Any:
    try:
        # Not `jsontext`: the SDK has rounded the fractions that these are compared with.
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
