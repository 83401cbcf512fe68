"""The scripted server: it runs in a thread of its own, so that plain and async tests can both use it."""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import orjson
import uvloop
from aiohttp import web

from errandry.errors import ErrandryError
from errandry.testing.discovery import Discovery
from errandry.testing.playback import Playback, refuse
from errandry.testing.provider_checks import Request, malformed_field
from errandry.testing.providers import PLAIN, PROVIDERS, Error
from errandry.testing.records import Call, Record, Refused
from errandry.testing.replies import Refusal, Reply
from errandry.testing.request_validation import request_diagnostic

Answer = str | Reply | Refusal
Script = Answer | Callable[[Call], Answer]

MAX_BODY_BYTES = 64_000_000
PROVIDER_CONTEXT_TOKENS = 131_072


class Rule(Record):
    """The replies to one trigger, and the calls that got them."""

    def __init__(self, replies: Sequence[Script], keep: bool) -> None:
        super().__init__(keep)
        self._replies = replies

    def _answer(self, call: Call, number: int) -> Reply | Refusal:
        script = self._replies[min(number, len(self._replies) - 1)]
        try:
            answer = script(call) if callable(script) else script
        except Exception as error:  # The script is a test's code: its failure must reach that test, not a log.
            return Refusal(400, f"The script raised {error!r}.", "script_failed")
        if not isinstance(answer, Answer):
            return Refusal(400, f"The script gave {answer!r}, not a str, Reply or Refusal.", "script_failed")
        return Reply(answer) if isinstance(answer, str) else answer


class ScriptedModel(Record):
    """An OpenAI-compatible server on loopback that says what it is told to say. It is not a model.

    `replies` answer, in order, the calls that match no rule; the last one repeats. With `api_key`, other keys get
    401. `record=False` keeps the counts but not the `requests`, for long runs. With `provider`, it refuses and
    streams as that provider does, for a model with a window of `context_tokens`. `refused` has the requests that broke
    a rule; they use up no reply.
    """

    def __init__(
        self,
        *replies: Script,
        port: int = 0,
        api_key: str | None = None,
        record: bool = True,
        provider: str | None = None,
        context_tokens: int | None = None,
    ) -> None:
        super().__init__(record)
        if provider is not None and provider not in PROVIDERS:
            raise ErrandryError("unknown_provider", f"No provider is named {provider!r}. Use {', '.join(PROVIDERS)}.")
        if context_tokens is not None and context_tokens < 1:
            raise ErrandryError("invalid_context_tokens", f"context_tokens is {context_tokens}. Give 1 or more.")
        self.port = port
        self.refused: list[Refused] = []
        self._name = provider
        self._provider = PROVIDERS[provider] if provider else PLAIN
        self._window = context_tokens or (PROVIDER_CONTEXT_TOKENS if provider else sys.maxsize)
        self._discovery = Discovery(provider, self._window)
        self._api_key = api_key
        self._rules: dict[str, Rule] = {}
        self._otherwise = Rule(replies or [Refusal(400, "No scripted reply matches this call.", "no_script")], False)
        self._recordings: dict[bytes | None, Rule] = {}
        self.on_audio(None, Refusal(400, "No scripted transcript matches this call.", "no_script"))

    @property
    def url(self) -> str:
        """The base URL, for `ERRANDRY_LLM_BASE_URL`."""
        return f"http://127.0.0.1:{self.port}/v1"

    def on(self, trigger: str, reply: Script, *later: Script) -> Rule:
        """Answers calls whose prompt holds `trigger` with these replies in order; the last one repeats.

        Of several triggers in one prompt, the one nearest its end wins.
        """
        rule = Rule([reply, *later], self._keep)
        self._rules = self._rules | {trigger: rule}  # Replaced, not changed: the server's thread may be reading it.
        return rule

    def on_audio(self, audio: bytes | None, reply: Script, *later: Script) -> Rule:
        """Transcribes exactly this file, or with None any other, as these replies in order; the last one repeats.

        A call's `body` has the form's fields, with the file's name as `file`.
        """
        rule = self._recordings[audio] = Rule([reply, *later], self._keep)
        return rule

    def __enter__(self) -> Self:
        try:
            listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        except OSError as error:
            raise ErrandryError("port_busy", f"Port {self.port}: {error.strerror}. Choose another.") from None
        self.port = listener.getsockname()[1]
        self._loop = uvloop.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], name="scripted-model", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=MAX_BODY_BYTES)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/v1/completions", self._complete)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        for path in self._discovery.pages():
            app.router.add_get(path, self._describe)
        if self._name == "azure":
            app.router.add_post("/openai/v1/chat/completions", self._complete)
            app.router.add_post("/openai/deployments/{deployment}/chat/completions", self._complete)
        if self._name == "ollama":
            app.router.add_post("/api/{route:show|generate}", self._discovery.ollama_post)
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._stopping.wait()
        await runner.cleanup()

    async def _describe(self, request: web.Request) -> web.Response:
        if self._name == "anthropic" and "x-api-key" not in request.headers:  # This route is its native API's.
            error = {"type": "authentication_error", "message": "Invalid bearer token"}
            return web.json_response({"type": "error", "error": error}, status=401)
        public = self._name == "llama.cpp" and request.path == "/v1/models"
        if not public and (bad_key := self._key_error(request)):
            return self._send(bad_key)
        return web.json_response(self._discovery.pages()[request.path])

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        if error := self._key_error(request):
            return self._send(error)
        try:
            body = orjson.loads(await request.read())
        except orjson.JSONDecodeError as cause:
            return self._refuse(None, Error(f"The body is not valid JSON: {cause}"))
        if deployment := request.match_info.get("deployment"):
            if "api-version" not in request.query:
                return self._refuse(body, Error("Resource not found", "404", status=404))
            if isinstance(body, dict):
                body.setdefault("model", deployment)
        diagnostic = request_diagnostic(body, request.path.endswith("/chat/completions"), self._provider.max_stops)
        if diagnostic := diagnostic or (self._name and malformed_field(body)):
            return self._refuse(body, Error(diagnostic))
        call = _call(request, body)
        asked = Request(call, self._window)
        for check in self._provider.checks:
            if error := check.error(asked):
                return self._refuse(body, error)
        self._discovery.load(body["model"])
        play = Playback.stream if body.get("stream") else Playback.whole
        return await self._respond(request, asked, self._rule(call), play)

    async def _transcribe(self, request: web.Request) -> web.StreamResponse:
        if error := self._key_error(request):
            return self._send(error)
        form = await request.post()
        body = {name: value.filename if isinstance(value, web.FileField) else value for name, value in form.items()}
        if not isinstance(file := form.get("file"), web.FileField) or not body.get("model"):
            return self._refuse(body, Error("Send a multipart form with `file` and `model`."))
        with file.file as audio:
            rule = self._recordings.get(audio.read(), self._recordings[None])
        return await self._respond(request, Request(_call(request, body), self._window), rule, Playback.transcript)

    async def _respond(
        self,
        request: web.Request,
        asked: Request,
        rule: Rule,
        play: Callable[[Playback], Awaitable[web.StreamResponse]],
    ) -> web.StreamResponse:
        call = asked.call
        number = rule.count
        self._begin(call)
        rule._begin(call)
        try:
            answer = rule._answer(call, number)
            if isinstance(answer, Refusal):
                return refuse(answer)
            return await play(Playback(request, asked, answer, self._provider))
        except (asyncio.CancelledError, ConnectionError):
            call.hung_up = not self._stopping.is_set()
            raise asyncio.CancelledError from None
        finally:
            call.ended_at = time.monotonic()
            self._end()
            rule._end()

    def _rule(self, call: Call) -> Rule:
        rules = self._rules
        text = call.text if rules else ""
        found = [(at + len(trigger), len(trigger), trigger) for trigger in rules if (at := text.rfind(trigger)) >= 0]
        return rules[max(found)[2]] if found else self._otherwise

    def _key_error(self, request: web.Request) -> Error | None:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._name == "azure":  # On a deployment's path, a bearer token is Entra's and not a key.
            given = request.headers.get("api-key", "" if "deployment" in request.match_info else given)
        elif self._name == "anthropic":
            given = request.headers.get("x-api-key", given)
        error = self._provider.bad_key
        if error is None or self._api_key in (None, given):
            return None
        return replace(error, message=error.message.format(key=given))  # Real providers echo it too.

    def _refuse(self, body: Any, error: Error) -> web.Response:
        if self._keep:
            self.refused.append(Refused(body, error.status, error.message))
        return self._send(error)

    def _send(self, error: Error) -> web.Response:
        return web.json_response(self._provider.error_body(error), status=error.status)


def _call(request: web.Request, body: dict[str, Any]) -> Call:
    peer = request.get_extra_info("peername") or ("", 0)
    return Call(request.path, body, request.headers, time.monotonic(), client_port=peer[1])
