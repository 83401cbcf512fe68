"""Lists a server's tools as it publishes them, and names them."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from mcp import Client
from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from errandry.formats.jsontext import Json
from errandry.tools.definition import MAX_NAME_CHARS

_MAX_PAGES = 100
_PUBLISHED = "errandry/published"


@dataclass(frozen=True, slots=True)
class Listed:
    """`name` is empty if the entry has none. `is_callable` is false if the protocol forbids a call of the tool."""

    name: str
    description: str
    schema: Any
    is_callable: bool


async def list_tools(client: Client) -> list[Listed]:
    """Needs a client that has the middleware `shield_listing`."""
    tools: dict[str, Listed] = {}
    cursors: list[str | None] = [None]
    for _ in range(_MAX_PAGES):
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except MCPError as error:
            # An empty cursor is a cursor, but some servers end their last page with one and then refuse it.
            if cursors[-1] != "" or isinstance(error, ConnectionClosedError):
                raise
            break
        kept = {tool.name for tool in page.tools}
        for entry in (page.meta or {})[_PUBLISHED]:
            name = _text(entry, "name")
            tools.setdefault(name, Listed(name, _text(entry, "description"), entry.get("inputSchema"), name in kept))
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return list(tools.values())


async def shield_listing(message: MCPMessage[Any], send: SendNext) -> Json:
    """The SDK refuses a whole page for one malformed field. So it gets only what it needs to send calls.

    The entries pass by it unread, in `_meta`.
    """
    result = await send(message)
    if message.method != "tools/list":
        return result
    entries = [entry if isinstance(entry, dict) else {} for entry in result.get("tools") or ()]
    tools = [{"name": _text(entry, "name"), "inputSchema": _for_sdk(entry.get("inputSchema"))} for entry in entries]
    return result | {"tools": tools, "_meta": {_PUBLISHED: entries}}


def _for_sdk(published: Any) -> Json:
    """The SDK reads a schema for `x-mcp-header`, which copies an argument into a header."""
    schema = published if isinstance(published, dict) else {}
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    sound = {name: part for name, part in properties.items() if isinstance(part, dict)}
    return schema | {"$schema": None, "type": "object", "properties": sound, "required": []}


def _text(entry: Json, field: str) -> str:
    return value if isinstance(value := entry.get(field), str) else ""


def ascii_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text)


def tool_names(prefix: str, own_names: Collection[str]) -> dict[str, str]:
    """Errandry's name for each of a server's. One that is too long, or that ASCII makes ambiguous, ends in a digest."""
    names = {own: prefix + ascii_name(own) for own in own_names}
    uses = Counter(names.values())
    for own, name in names.items():
        if len(name) > MAX_NAME_CHARS or (uses[name] > 1 and name != prefix + own):
            digest = hashlib.sha256(own.encode()).hexdigest()[:8]
            stem = ascii_name(own).strip("_")[: max(MAX_NAME_CHARS - len(f"{prefix}_{digest}"), 0)]
            names[own] = prefix + f"{stem}_{digest}".lstrip("_")
    return names
