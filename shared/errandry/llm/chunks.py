"""A streamed completion: bytes in, text out. Pure."""

import json
import re
from typing import Any

import orjson

from errandry.conversation.calls import Finish, NativeCall
from errandry.formats.text import storable, with_surrogates_joined
from errandry.llm.native_calls import CallCollector
from errandry.llm.provider_errors import ProviderError
from errandry.llm.sse import EventTooLarge, SseParser
from errandry.llm.usage import read_usage
from errandry.replies.reasoning import ReasoningFilter

MAX_CALL_CHARS = 2_000_000
MAX_MODEL_CHARS = 255

_COMPLETE = re.compile(
    r"stop(ped|_?sequence|_word)?|eos(_?token)?|end(_?turn|_of_\w+)?|complete(d)?|finish(ed)?|done|normal"
    r"|(tool|function)[_-]?(calls?|use)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"length|max.{0,12}tokens|token.?limit|context.?window|^limit$", re.IGNORECASE)
_FILTERED = re.compile(
    r"filter|safety|recitation|prohibited|block|spii|refus|guardrail|sensitive|moderat|toxic|policy", re.IGNORECASE
)
_ACTIVITY = ("reasoning_content", "reasoning", "reasoning_details", "tool_calls", "function_call", "refusal")


class ChunkReader:
    """Reads chat and completions streams alike. It raises nothing: a failure is left in `provider_error`.

    `outputs` counts the chunks in which the model did something, reasoning included; each one resets the deadline.
    `reason` is the provider's own word for the `finish`. `unwanted` is a character to take out of the text.
    `model` is the first name that the stream gives for its model.
    """

    def __init__(self, thinking: bool = False, unwanted: str = "") -> None:
        self.outputs = 0
        self.finish: Finish | None = None
        self.reason = ""
        self.model = ""
        self.usage: dict[str, int] | None = None
        self.provider_error: ProviderError | None = None
        self._sse = SseParser()
        self._reasoning = ReasoningFilter(thinking)
        self._calls = CallCollector()
        self._unwanted = unwanted
        self._half = ""
        self._refused = False

    @property
    def stray(self) -> bytes:
        """What the server sent that was neither an event nor a completion."""
        return bytes(self._sse.stray)

    @property
    def calls(self) -> list[NativeCall]:
        return [NativeCall(self._whole(call.name), self._whole(call.arguments)) for call in self._calls.calls()]

    def feed(self, data: bytes) -> str:
        try:
            return self._shown(self._events(self._sse.feed(data)))
        except EventTooLarge:
            self.provider_error = self.provider_error or ProviderError(200, "an event of the stream is too large")
            return ""

    def close(self) -> str:
        """The rest of the text. A server that ignores `stream` has sent one plain body, which is read now."""
        if self.provider_error:
            return ""
        text = self._events(self._sse.close(), last=True)
        if not self.outputs and self.stray:
            text += self._events([(False, self.stray)], last=True)
        return self._shown(text) + self._reasoning.close() + storable(self._half)

    def _events(self, events: list[tuple[bool, bytes]], last: bool = False) -> str:
        text = ""
        for is_error, payload in events:
            if self.provider_error:
                break
            try:
                chunk = orjson.loads(payload)
            except orjson.JSONDecodeError:
                chunk = _parse_leniently(payload)
            if is_error:
                self.provider_error = ProviderError.read(200, payload)
            elif type(chunk) is dict:
                if chunk.get("error") or chunk.get("object") == "error":
                    self.provider_error = ProviderError.read(200, payload)
                else:
                    text += self._chunk(chunk)
            elif chunk is None and not (last or self.finish) and payload.lstrip().startswith(b"{"):
                # Skipping it would lose text.
                self.provider_error = ProviderError(200, "a chunk of the stream is not valid JSON")
        return text

    def _chunk(self, chunk: dict[str, Any]) -> str:
        if not self.model and type(model := chunk.get("model")) is str:
            self.model = storable(model[:MAX_MODEL_CHARS])
        if usage := chunk.get("usage"):
            self.usage = read_usage(usage) or self.usage
        choices = chunk.get("choices")
        if not choices or type(choices) is not list or type(choice := choices[0]) is not dict:
            return ""
        delta = choice.get("delta") or choice.get("message")
        if type(delta) is not dict:
            delta = {"content": choice.get("text")}
        text = delta.get("content")
        if text or any(map(delta.get, _ACTIVITY)):
            self.outputs += 1
            self._refused = self._refused or bool(delta.get("refusal"))
            if len(delta) > 1 or not text:
                self._collect(delta)
        if (reason := choice.get("finish_reason")) and type(reason) is str:
            self._end(reason, choice)
            match chunk.get("x_groq"):
                case {"error": str(cause)} if cause:
                    self.provider_error = ProviderError(200, cause)
        return text if type(text) is str else _text_of_parts(text)

    def _collect(self, delta: dict[str, Any]) -> None:
        pieces = delta.get("tool_calls") or [{"function": delta.get("function_call")}]
        for piece in pieces if type(pieces) is list else [pieces]:
            self._calls.add(piece)
        if self._calls.size > MAX_CALL_CHARS:
            self.provider_error = ProviderError(200, "the tool calls of the reply are too large")

    def _end(self, reason: str, choice: dict[str, Any]) -> None:
        """A reason that is not known to mean a whole reply does not count as one."""
        if reason.lower() in ("null", "none") or self.finish in ("length", "content_filter"):
            return
        # A router also passes on the reason that it was given, which may say more than its own.
        self.reason = f"{reason[:80]} {str(choice.get('native_finish_reason') or '')[:80]}".strip()
        failure = ProviderError(200, f"the server ended the reply with the reason {self.reason!r}", codes=self.reason)
        if failure.cause == "bad_call":
            self.provider_error = failure
        elif self._refused or _FILTERED.search(self.reason):
            self.finish = "content_filter"
        elif _TOO_LONG.search(self.reason):
            self.finish = "length"
        elif _COMPLETE.fullmatch(reason):
            self.finish = "stop"
        elif error := choice.get("error"):
            self.provider_error = ProviderError.read(200, json.dumps({"error": error}).encode())
        else:
            self.provider_error = failure

    def _whole(self, text: str) -> str:
        return storable(with_surrogates_joined(text)).replace(self._unwanted, "")

    def _shown(self, text: str) -> str:
        if self._half or not text.isascii() or "\0" in text:
            text = self._join_surrogates(text).replace(self._unwanted, "")
        return text if self._reasoning.passing else self._reasoning.feed(text)

    def _join_surrogates(self, text: str) -> str:
        """Rejoins surrogate pairs, holding back a first half whose second may be in the next chunk."""
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return storable(with_surrogates_joined(text))


def _parse_leniently(payload: bytes) -> Any:
    """orjson refuses lone surrogates, broken UTF-8, raw control characters and NaN. Servers send all four."""
    if not payload.lstrip().startswith(b"{"):
        return None
    try:
        return json.loads(payload.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def _text_of_parts(content: Any) -> str:
    parts = [part for part in content if type(part) is dict] if type(content) is list else []
    return "".join(part["text"] for part in parts if part.get("type") == "text" and type(part.get("text")) is str)
