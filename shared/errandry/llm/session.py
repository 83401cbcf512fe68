"""A model as one turn sees it: its calls, what they used, and how long a prompt may be."""

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from errandry.calls import Completion, ModelError, Request
from errandry.llm.chunks import ChunkReader
from errandry.llm.connection import Refused
from errandry.llm.dialects import GRAMMAR_SERVERS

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
        self._reply_tokens = min(profile.max_output_tokens, profile.context_tokens // 2)
        self.prompt_tokens = profile.context_tokens - self._reply_tokens
        self._overflowed: tuple[Request, int | None] | None = None

    def shrink(self) -> None:
        """Lowers `prompt_tokens` well below the prompt that overflowed, and into the window if the server named it."""
        if self._overflowed:
            request, window = self._overflowed
            sent = sum(len(message.content) // 3 for message in request.messages)
            self.prompt_tokens = min(self.prompt_tokens, sent)
            if window:
                self._reply_tokens = min(self._reply_tokens, window // 4)
                self.prompt_tokens = min(self.prompt_tokens, window)
        self.prompt_tokens //= 2

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        endpoint = self._endpoint
        await endpoint.prepare()
        max_tokens = min(request.max_tokens or self._reply_tokens, self._reply_tokens)
        draft = endpoint.draft(request, max_tokens)
        record: dict[str, Any] = {"reply": "", "finish": None}
        self.calls.append(record)
        pieces: list[str] = []
        room = MAX_REPLY_CHARS

        def receive(text: str) -> None:
            nonlocal room
            if (room := room - len(text)) < 0:
                raise ModelError("fatal", "reply_too_long", f"The model at {endpoint.profile.address} does not stop.")
            pieces.append(text)
            if on_text:
                on_text(text)

        started = time.monotonic()
        try:
            while True:
                record |= _shown(draft.body)
                reader = ChunkReader(draft.thinking)
                try:
                    record["finish"] = await endpoint.send(draft, reader, receive)
                    break
                except Refused as refused:
                    complaint = refused.complaint
                finally:
                    self._add(reader.usage)
                if reader.outputs or not (plainer := endpoint.redraft(draft, complaint)):
                    self._overflowed = request, complaint.window
                    raise complaint.error(endpoint.profile, begun=bool(reader.outputs))
                draft = plainer
        finally:
            record |= {"reply": "".join(pieces), "seconds": round(time.monotonic() - started, 3)}
        return Completion(record["reply"], record["finish"])

    def _add(self, usage: Mapping[str, int] | None) -> None:
        if usage:
            before = self.usage or {}
            self.usage = {name: count + before.get(name, 0) for name, count in usage.items()}


def _shown(body: Mapping[str, Any]) -> dict[str, Any]:
    if "prompt" in body:
        return {"prompt": body["prompt"]}
    return {"messages": [_without_images(message) for message in body["messages"]]}


def _without_images(message: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(message["content"], list):
        return message
    elided = {"type": "image_url", "image_url": {"url": "(left out)"}}
    return message | {"content": [elided if "image_url" in part else part for part in message["content"]]}
