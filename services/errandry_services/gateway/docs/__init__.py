"""Serves Swagger UI at /docs, from files in this package: FastAPI's own page needs the internet, and no prefix."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FOLDER = Path(__file__).parent
# People type their keys into this page. Swagger UI needs inline styles.
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


async def _page(_: Request) -> Response:
    return FileResponse(_FOLDER / "page.html", headers={"Content-Security-Policy": _POLICY})


def serve_docs(app: FastAPI) -> None:
    app.add_route("/docs", _page, include_in_schema=False)
    app.mount("/docs/static", StaticFiles(directory=_FOLDER / "static"))
