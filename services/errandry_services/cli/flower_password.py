"""Puts all of Flower behind its password. Flower itself leaves out its metrics, its files and its error pages."""

import base64
import hmac
from typing import Any

from tornado.httputil import HTTPServerRequest
from tornado.routing import Matcher, Rule
from tornado.web import Application, ErrorHandler

_OPEN_PATH = "/healthcheck"
"""Needs no password: it only answers `OK`, for a container's health check."""


def require_password(flower: Application, user: str, password: str) -> None:
    # Tornado tries these rules before the application's own.
    refusal = Rule(_LacksPassword(f"{user}:{password}"), _Challenge, {"status_code": 401})
    flower.add_handlers(".*", [refusal])


class _LacksPassword(Matcher):
    def __init__(self, credentials: str) -> None:
        self._header = b"Basic " + base64.b64encode(credentials.encode())

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        given = request.headers.get("Authorization", "").encode()
        is_open = request.path == _OPEN_PATH and request.method == "GET"
        return None if is_open or hmac.compare_digest(given, self._header) else {}


class _Challenge(ErrorHandler):
    def set_default_headers(self) -> None:
        self.set_header("WWW-Authenticate", 'Basic realm="flower"')
