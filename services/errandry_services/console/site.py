"""Serves the console at /console/, under a policy that lets only the sanitiser turn text into markup."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data: blob:",
    "media-src blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The files' names carry no version, so after an upgrade a browser must not mix old modules with new ones.
    "Cache-Control": "no-cache",
}


def _with_headers(files: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await files(scope, receive, add_headers)

    return serve


async def _to_console(_: Request) -> Response:
    # Relative, as are all the page's own URLs, so that a proxy may serve the gateway under a prefix.
    return RedirectResponse("console/")


def serve_console(app: FastAPI) -> None:
    for path in ("/", "/console"):
        app.add_route(path, _to_console, include_in_schema=False)
    app.mount("/console", _with_headers(StaticFiles(directory=Path(__file__).with_name("static"), html=True)))
