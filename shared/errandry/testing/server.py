"""The scripted server: it runs in a thread of its own, so that plain and async tests can both use it."""

import asyncio
import socket
import threading
import time
from collections.abc import Callable, Sequence
from typing import Self

import orjson
import uvloop
from aiohttp import web

from errandry.errors import ErrandryError
from errandry.testing.etiquette import request_fault
from errandry.testing.playback import Playback, refuse
from errandry.testing.records import Call, Record
from errandry.testing.replies import Refusal, Reply

Answer = str | Reply | Refusal
Script = Answer | Callable[[Call], Answer]

MAX_BODY_BYTES = 64_000_000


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
    401. `record=False` keeps the counts but not the `requests`, for long runs.
    """

    def __init__(self, *replies: Script, port: int = 0, api_key: str | None = None, record: bool = True) -> None:
        super().__init__(record)
        self.port = port
        self._api_key = api_key
        self._rules: dict[str, Rule] = {}
        self._otherwise = Rule(replies or [Refusal(400, "No scripted reply matches this call.", "no_script")], False)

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
        app.router.add_get("/v1/models", self._models)
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=4096).start()
        await self._stopping.wait()
        await runner.cleanup()

    async def _models(self, request: web.Request) -> web.Response:
        listed = [{"id": "scripted", "object": "model", "created": 0, "owned_by": "errandry"}]
        refusal = self._key_refusal(request)
        return refuse(refusal) if refusal else web.json_response({"object": "list", "data": listed})

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        if refusal := self._key_refusal(request):
            return refuse(refusal)
        try:
            body = orjson.loads(await request.read())
        except orjson.JSONDecodeError as error:
            return refuse(Refusal(400, f"The body is not valid JSON: {error}"))
        if fault := request_fault(body, chat=request.path == "/v1/chat/completions"):
            return refuse(Refusal(400, fault))
        peer = request.get_extra_info("peername") or ("", 0)
        call = Call(request.path, body, request.headers, time.monotonic(), client_port=peer[1])
        rule = self._rule(call)
        number = rule.count
        self._begin(call)
        rule._begin(call)
        try:
            answer = rule._answer(call, number)
            if isinstance(answer, Refusal):
                return refuse(answer)
            playback = Playback(request, call, answer)
            return await (playback.stream() if body.get("stream") else playback.whole())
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

    def _key_refusal(self, request: web.Request) -> Refusal | None:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._api_key in (None, given):
            return None
        return Refusal(401, f"Incorrect API key: {given}", "invalid_api_key")  # Real providers echo it too.
