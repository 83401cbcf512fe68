"""A model as one turn sees it: its calls, what they used, and how long a prompt may be."""

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from errandry import tracing
from errandry.calls import Completion, Finish, ModelError, Request
from errandry.llm.attributes import call_attributes
from errandry.llm.chunks import ChunkReader
from errandry.llm.complaints import Refused
from errandry.llm.dialects import GRAMMAR_SERVERS
from errandry.llm.markers import JOINER
from errandry.llm.overflow import trimmed_size

if TYPE_CHECKING:
    from errandry.llm.endpoint import Endpoint

MAX_REPLY_CHARS = 10_000_000
"""A backstop against a server that ignores `max_tokens`. The limit that users meet is `limits.reply_chars`."""


class Session:
    """`usage` sums what the server reported, or is None if it reported nothing. `calls` has a record of each call."""

    def __init__(self, endpoint: "Endpoint") -> None:
        profile = endpoint.profile
        self.usage: dict[str, int] | None = None
        self.calls: list[dict[str, Any]] = []
        self.takes_grammar = profile.server in GRAMMAR_SERVERS
        self._endpoint = endpoint
        self.reply_tokens = min(profile.max_output_tokens, profile.context_tokens // 2)
        self.prompt_tokens = profile.context_tokens - self.reply_tokens
        self._refused: tuple[Request, int | None] | None = None

    def shrink(self) -> None:
        """After an overflow: halves the room for history, and keeps within the window if the server named it."""
        if self._refused is None:
            self.prompt_tokens //= 2
            return
        request, window = self._refused
        self.reply_tokens = min(self.reply_tokens, window // 4) if window else self.reply_tokens * 3 // 4
        room = window - self.reply_tokens if window else self.prompt_tokens
        self.prompt_tokens = trimmed_size(request.messages, min(room, self.prompt_tokens))

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        record: dict[str, Any] = {"reply": "", "finish": None}
        self.calls.append(record)
        pieces: list[str] = []
        room = MAX_REPLY_CHARS

        def receive(text: str) -> None:
            nonlocal room
            if (room := room - len(text)) < 0:
                address = self._endpoint.profile.address
                raise ModelError("fatal", "reply_too_long", f"The model at {address} never stops. Check that server.")
            pieces.append(text)
            if on_text:
                on_text(text)

        started = time.monotonic()
        try:
            with tracing.span(f"chat {self._endpoint.profile.model}", client=True):
                record["finish"] = await self._negotiate(request, record, receive)
        finally:
            record |= {"reply": "".join(pieces), "seconds": round(time.monotonic() - started, 3)}
        return Completion(record["reply"], record["finish"])

    async def _negotiate(self, request: Request, record: dict[str, Any], on_text: Callable[[str], None]) -> Finish:
        """Sends the request, and sends it again in a plainer form if it is the form that the server refuses."""
        endpoint = self._endpoint
        max_tokens = min(request.max_tokens or self.reply_tokens, self.reply_tokens)
        dialect = first = endpoint.dialect(request)
        while True:
            body = await endpoint.body(request, max_tokens, dialect)
            record |= body.shown()
            encoded = body.encoded()
            reader = ChunkReader(body.thinking, unwanted=JOINER if JOINER.encode() in encoded else "")
            finish: Finish | None = None
            try:
                finish = await endpoint.connection.stream(body.path, encoded, reader, on_text)
            except Refused as refused:
                complaint = refused.complaint
                if reader.outputs or not (plainer := dialect.after(complaint, body.fields, body.constrained)):
                    self._refused = request, complaint.window
                    raise complaint.error(endpoint.profile, begun=bool(reader.outputs)) from None
                dialect = plainer
            else:
                if dialect is not first:
                    endpoint.learn(request, dialect)
                return finish
            finally:
                self._add(reader.usage)
                if tracing.provider:
                    tracing.note(call_attributes(endpoint.profile, max_tokens, reader.usage, finish))

    def _add(self, usage: Mapping[str, int] | None) -> None:
        if usage:
            before = self.usage or {}
            self.usage = {name: count + before.get(name, 0) for name, count in usage.items()}
