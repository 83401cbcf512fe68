"""A mock MCP server on a `Recorder`, for tests that choose its tools' schemas or the exact bytes of its answers."""

from collections.abc import Callable, Mapping
from typing import Any

from errandry.formats import jsontext
from tests.support.recorder import Answer


def listing(schemas: Mapping[str, Any], result: str | None = None) -> Callable[[Any], Answer]:
    """Serves one tool for each schema. A call gives the JSON text `result`, or else its own arguments."""

    def serve(request: Any) -> Answer:
        message = jsontext.loads(request.body)
        method, arguments = message["method"], (message.get("params") or {}).get("arguments")
        echo = {"content": [{"type": "text", "text": jsontext.spaced(arguments)}]}
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mock", "version": "1"},
            },
            "tools/list": {"tools": [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]},
            "tools/call": jsontext.loads(result) if result else echo,
        }
        if method not in results:
            return Answer("", 400 if method == "server/discover" else 202)
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[method]}
        return Answer(jsontext.dumps(reply), headers={"Content-Type": "application/json"})

    return serve
