"""A loopback HTTP server that stands for a tool or a webhook's receiver, and records what it is sent."""

import contextlib
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from tests.support.waiting import WAIT_TIMEOUT_S, wait_until


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    """With lower-case names."""
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Answer:
    body: Any = "ok"
    """Text and bytes are sent as they are, anything else as JSON."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    gate: threading.Event | None = None
    """The request is recorded at once, and answered when this is set."""
    hang_up: bool = False
    """Closes the connection instead of answering."""


class Recorder:
    """Runs inside a `with` block. A path with no `on` rule answers 200 `ok`."""

    def __init__(self, port: int = 0) -> None:
        self.requests: list[Received] = []
        self._rules: dict[str, list[Answer | Callable[[Received], Answer]]] = {}
        self._gates: list[threading.Event] = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for gate in self._gates:
            gate.set()
        self._server.shutdown()
        self._server.server_close()

    def on(self, path: str, *answers: Answer | Callable[[Received], Answer]) -> str:
        """Answers this path with each of `answers` in turn, then always with the last. Gives its URL."""
        self._rules[path] = list(answers)
        return self.url + path

    def at(self, path: str) -> list[Received]:
        return [request for request in self.requests if request.path == path]

    def wait(self, path: str, count: int = 1) -> list[Received]:
        wait_until(lambda: len(self.at(path)) >= count, f"{count} request(s) to {path}")
        return self.at(path)

    def _respond(self, request: Received) -> Answer:
        with self._lock:
            self.requests.append(request)
            rules = self._rules.get(request.path) or [Answer()]
            rule = rules.pop(0) if len(rules) > 1 else rules[0]
        answer = rule if isinstance(rule, Answer) else rule(request)
        if answer.gate:
            self._gates.append(answer.gate)
            answer.gate.wait(2 * WAIT_TIMEOUT_S)
        return answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    respond: Callable[[Received], Answer]


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _handle(self) -> None:
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        answer = self.server.respond(Received(self.command, path, query, headers, sent))
        if answer.hang_up:
            return
        plain = isinstance(answer.body, str | bytes)
        body = answer.body if plain else json.dumps(answer.body)
        body = body.encode() if isinstance(body, str) else body
        usual = {"Content-Type": "text/plain; charset=utf-8" if plain else "application/json"}
        with contextlib.suppress(ConnectionError):  # A caller may have been killed, or have timed out.
            self.send_response(answer.status)
            for name, value in {**usual, "Content-Length": str(len(body)), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the test's output quiet."""
