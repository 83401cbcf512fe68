"""A streamed completion: bytes in, text out. Pure."""

import json
from typing import Any

import orjson

from errandry.calls import Finish
from errandry.llm.complaints import Complaint
from errandry.llm.reasoning import ReasoningFilter
from errandry.llm.sse import EventTooLarge, SseParser
from errandry.text import storable

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "content_filter",
    "safety": "content_filter",
}
_FAILED_FINISHES = ("error", "abort")
_ACTIVITY = ("reasoning_content", "reasoning", "reasoning_details", "tool_calls", "refusal")


class ChunkReader:
    """Reads chat and completions streams alike. It raises nothing: a failure is left in `complaint`.

    `outputs` counts the chunks in which the model did something, reasoning included; deadlines go by it.
    `unwanted` is a character to take out of the text.
    """

    def __init__(self, thinking: bool = False, unwanted: str = "") -> None:
        self.outputs = 0
        self.finish: Finish | None = None
        self.usage: dict[str, int] | None = None
        self.complaint: Complaint | None = None
        self._sse = SseParser()
        self._reasoning = ReasoningFilter(thinking)
        self._unwanted = unwanted
        self._half = ""
        self._refused = False

    @property
    def stray(self) -> bytes:
        """What the server sent that was neither an event nor a completion."""
        return bytes(self._sse.stray)

    def feed(self, data: bytes) -> str:
        try:
            return self._shown(self._events(self._sse.feed(data)))
        except EventTooLarge:
            self.complaint = self.complaint or Complaint(200, "an event of the stream is too large")
            return ""

    def close(self) -> str:
        """The rest of the text. A server that ignores `stream` has sent one plain body, which is read now."""
        if self.complaint:
            return ""
        text = self._events(self._sse.close(), last=True)
        if not self.outputs and self.stray:
            text += self._events([(False, self.stray)], last=True)
        return self._shown(text) + self._reasoning.close() + storable(self._half)

    def _events(self, events: list[tuple[bool, bytes]], last: bool = False) -> str:
        text = ""
        for is_error, payload in events:
            if self.complaint:
                break
            try:
                chunk = orjson.loads(payload)
            except orjson.JSONDecodeError:
                chunk = _loosely(payload)
            if is_error:
                self.complaint = Complaint.read(200, payload)
            elif type(chunk) is dict:
                if chunk.get("error") or chunk.get("object") == "error":
                    self.complaint = Complaint.read(200, payload)
                else:
                    text += self._chunk(chunk)
            elif chunk is None and not (last or self.finish) and payload.lstrip().startswith(b"{"):
                self.complaint = Complaint(200, "a chunk of the stream is not valid JSON")  # Skipping would lose text.
        return text

    def _chunk(self, chunk: dict[str, Any]) -> str:
        if usage := chunk.get("usage"):
            self._count(usage)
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
        if (reason := choice.get("finish_reason")) and type(reason) is str:
            if reason in _FAILED_FINISHES:
                self.complaint = Complaint(200, f"the server ended the reply with the reason {reason!r}")
            else:
                self.finish = "content_filter" if self._refused else _FINISHES.get(reason.lower(), "stop")
        return text if type(text) is str else _text_of_parts(text)

    def _count(self, usage: Any) -> None:
        match usage:
            case {"prompt_tokens": int(read), "completion_tokens": int(written)}:
                if 0 <= read < 2**31 and 0 <= written < 2**31 and read + written:
                    self.usage = {"input_tokens": int(read), "output_tokens": int(written)}

    def _shown(self, text: str) -> str:
        if self._half or not text.isascii() or "\0" in text:
            text = self._mended(text).replace(self._unwanted, "")
        return text if self._reasoning.passing else self._reasoning.feed(text)

    def _mended(self, text: str) -> str:
        """Rejoins surrogate pairs, holding back a first half whose second may be in the next chunk."""
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return storable(text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass"))


def _loosely(payload: bytes) -> Any:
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
