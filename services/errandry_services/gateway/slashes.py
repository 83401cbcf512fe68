"""Redirects a path with a needless slash at its end. FastAPI's own redirect would lose a proxy's prefix and scheme."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.routing import Match
from starlette.types import Receive, Scope, Send


def redirect_slashes(app: FastAPI) -> None:
    router, not_found = app.router, app.router.default

    async def redirect(scope: Scope, receive: Receive, send: Send) -> None:
        written = scope["raw_path"].decode("latin-1")
        slashes = len(written) - len(written.rstrip("/"))
        shorter = {**scope, "path": scope["path"].rstrip("/")}
        if slashes and any(route.matches(shorter)[0] != Match.NONE for route in router.routes):
            place, query = written.rstrip("/").rpartition("/")[2], scope["query_string"].decode("latin-1")
            await RedirectResponse(f"{'../' * slashes}{place}{query and '?'}{query}")(scope, receive, send)
        else:
            await not_found(scope, receive, send)

    router.redirect_slashes, router.default = False, redirect
