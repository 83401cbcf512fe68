"""The MCP endpoint. A request passes the checks of /v1 before the SDK sees it."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cache
from types import ModuleType
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import quoted
from errandry_services.gateway.callers import Backend
from errandry_services.gateway.mcp.handles import Client
from errandry_services.gateway.routing import ApiRoute


class _McpRoute(ApiRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_known_origin(request: Request) -> Response:
            allowed = request.app.state.gateway.settings.cors_origins
            for origin in request.headers.getlist("origin"):
                if origin not in allowed and "*" not in allowed:
                    detail = f"The origin {quoted(origin)} may not call /mcp. List it in the setting `cors_origins`."
                    raise ErrandryError("forbidden", detail)
            return await handle(request)

        return handle_known_origin


router = APIRouter(route_class=_McpRoute)


@router.post("/mcp", include_in_schema=False)
async def serve_mcp(
    caller: Backend, request: Request, x_user_id: Annotated[str | None, Header(min_length=1, max_length=255)] = None
) -> Response:
    server = _server() if _server.cache_info().currsize else await asyncio.to_thread(_server)
    response: Response = await server.respond(Client(caller, x_user_id), request)
    return response


@cache
def _server() -> ModuleType:
    """The SDK takes time and memory to import, and most gateways never need it."""
    from errandry_services.gateway.mcp import server

    return server
