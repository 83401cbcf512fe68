"""A model as one turn sees it: its calls, what they used, and how long a prompt may be."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

from errandry.conversation.calls import Completion, ModelError, Request, UnusableReply
from errandry.conversation.tokens import IMAGE_TOKENS, count_tokens, tool_tokens
from errandry.llm.attributes import call_attributes
from errandry.llm.chunks import ChunkReader
from errandry.llm.endpoint import Endpoint
from errandry.llm.markers import JOINER
from errandry.llm.native_calls import function_name
from errandry.llm.negotiation import Negotiation
from errandry.llm.overflow import trimmed_size
from errandry.llm.provider_errors import ProviderRefusal, quoted
from errandry.llm.providers import provider_of
from errandry.llm.usage import cost_of
from errandry.replies.answers import AnswerStream, answer_of
from errandry.runtime import tracing

logger = logging.getLogger(__name__)

MAX_REPLY_CHARS = 10_000_000
"""A backstop against a server that ignores `max_tokens`. The limit that users meet is `limits.reply_chars`."""


class ModelSession:
    """`usage` sums what the server reported, or else an estimate. `calls` has a record of each call.

    `reported_model` is the server's own name for the model that answered last.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        profile = endpoint.profile
        self.usage: dict[str, int] | None = None
        self.calls: list[dict[str, Any]] = []
        self.reported_model: str | None = None
        self.takes_grammar = provider_of(profile).takes_grammar
        self.native_tools = profile.native_tools
        self._endpoint = endpoint
        self.reply_tokens = profile.reply_tokens
        self.prompt_tokens = profile.prompt_tokens
        self._refused: tuple[Request, int | None] | None = None

    def spent(self) -> dict[str, Any]:
        """The number of `calls` and their `usage`, with a `cost` and a `currency` if the model has prices."""
        spent: dict[str, Any] = {"calls": len(self.calls), **(self.usage or {})}
        if prices := self._endpoint.profile.prices:
            spent |= {"cost": cost_of(self.usage or {}, prices), "currency": prices.currency}
        return spent

    def shrink(self) -> None:
        """After an overflow: halves the room for history, and keeps within the window if the server named it."""
        if self._refused is None:
            self.prompt_tokens //= 2
            return
        request, window = self._refused
        self.reply_tokens = min(self.reply_tokens, window // 4) if window else self.reply_tokens * 3 // 4
        room = window - self.reply_tokens if window else self.prompt_tokens
        offered = self._offered(request)
        self.prompt_tokens = offered + trimmed_size(request.messages, min(room, self.prompt_tokens) - offered)

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        record: dict[str, Any] = {"reply": "", "finish": None}
        self.calls.append(record)
        pieces: list[str] = []
        room = MAX_REPLY_CHARS
        is_free = not (request.schema or request.grammar)  # A constraint leaves no room for reasoning.
        held = AnswerStream(on_text, hold=True) if on_text and is_free and self._endpoint.closes_reasoning else None

        def receive(text: str) -> None:
            nonlocal room
            if (room := room - len(text)) < 0:
                address = self._endpoint.profile.address
                raise ModelError("fatal", "reply_too_long", f"The model at {address} never stops. Check that server.")
            pieces.append(text)
            if held:
                held.feed(text)
            elif on_text:
                on_text(text)

        started = time.monotonic()
        try:
            with tracing.span(f"chat {self._endpoint.profile.model}", client=True):
                reader = await self._negotiate(request, record, receive, pieces)
        finally:
            record |= {"reply": "".join(pieces), "seconds": round(time.monotonic() - started, 3)}
        text = answer_of(record["reply"])
        reasoned = text != record["reply"]
        if is_free and (reasoned or reader.finish == "stop"):
            self._endpoint.closes_reasoning = reasoned
        elif is_free and self._endpoint.closes_reasoning:  # It was cut off while it reasoned.
            text = ""
        if held:
            held.close()
            if on_text and text and not reasoned:
                on_text(text)
        return self._completion(request, reader, record, text)

    def _completion(self, request: Request, reader: ChunkReader, record: dict[str, Any], text: str) -> Completion:
        assert reader.finish
        record["finish"] = reader.finish
        if reader.finish == "content_filter":
            profile = self._endpoint.profile
            logger.warning("The model at %s stopped a reply (%s).", profile.address, quoted(reader.reason, profile))
        if calls := reader.calls:
            names = {function_name(tool.name): tool.name for tool in request.tools or ()}
            calls = [replace(call, name=names.get(call.name, call.name)) for call in calls]
            record["tool_calls"] = [asdict(call) for call in calls]
        if reader.finish != "stop":  # The last call may be cut off, and later ones may be missing.
            return Completion(text, reader.finish)
        if calls and request.tools is None:
            raise UnusableReply("unusable_reply", "The reply calls a function where only text is wanted.", text)
        if not calls and reader.reason.startswith("tool_call"):
            raise UnusableReply("unusable_reply", "The reply ends with a function call that is empty.", text)
        return Completion(text, "stop", tuple(calls))

    async def _negotiate(
        self, request: Request, record: dict[str, Any], on_text: Callable[[str], None], pieces: list[str]
    ) -> ChunkReader:
        """Sends the request, and sends it again in a plainer form if the server refuses this one."""
        endpoint = self._endpoint
        negotiation = Negotiation(endpoint, request, min(request.max_tokens or self.reply_tokens, self.reply_tokens))
        body = await negotiation.first()
        while True:
            record |= body.shown()
            encoded = body.encoded()
            reader = ChunkReader(body.thinking, unwanted=JOINER if JOINER.encode() in encoded else "")
            sent, cancelled = body, False
            try:
                await endpoint.connection.stream(body.path, encoded, reader, on_text)
            except asyncio.CancelledError:
                cancelled = True
                raise
            except ProviderRefusal as refused:
                self._refused = request, refused.provider_error.window
                body = await negotiation.after(refused.provider_error, begun=bool(reader.outputs))
            else:
                negotiation.succeeded()
                return reader
            finally:
                self.reported_model = reader.model or self.reported_model
                if reader.usage or reader.finish or reader.outputs or cancelled:
                    self._add(reader.usage or self._estimate(request, "".join(pieces), reader.outputs))
                if tracing.provider:
                    tracing.note(call_attributes(endpoint.profile, sent.max_tokens, reader.usage, reader.finish))

    def _add(self, usage: Mapping[str, int]) -> None:
        before = self.usage or {}
        self.usage = before | {name: count + before.get(name, 0) for name, count in usage.items()}

    def _estimate(self, request: Request, reply: str, chunks: int) -> dict[str, int]:
        """Reasoning is not in the reply, but each of its chunks holds a token at least."""
        prompt = sum(count_tokens(each.content) + IMAGE_TOKENS * len(each.images) for each in request.messages)
        return {"input_tokens": prompt + self._offered(request), "output_tokens": max(count_tokens(reply), chunks)}

    def _offered(self, request: Request) -> int:
        return tool_tokens(request.tools or ()) if self.native_tools else 0
