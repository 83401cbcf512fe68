"""Plays a scripted reply or refusal over HTTP, in OpenAI's wire format as the provider speaks it."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from aiohttp import web

from errandry.testing.provider_checks import SIGNATURE, Request, is_object
from errandry.testing.providers import Provider
from errandry.testing.replies import FunctionCall, Gate, Reasoning, Refusal, Reply

_PIECE_CHARS = 8


def refuse(refusal: Refusal) -> web.Response:
    body = refusal.body
    if body is None:
        kind = "invalid_request_error" if refusal.status in range(400, 429) else "server_error"
        body = {"error": {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}}
    headers = {} if refusal.retry_after is None else {"Retry-After": str(refusal.retry_after)}
    if isinstance(body, bytes):
        return web.Response(body=body, status=refusal.status, headers=headers)
    return web.json_response(dict(body), status=refusal.status, headers=headers)


class Playback:
    def __init__(self, request: web.BaseRequest, asked: Request, reply: Reply, provider: Provider) -> None:
        self._request = request
        self._asked = asked
        self._reply = reply
        self._provider = provider
        self._chat = bool(asked.call.messages)
        self._head = {
            "id": "scripted",
            "object": "chat.completion.chunk" if self._chat else "text_completion",
            "created": int(time.time()),
            "model": asked.get("model"),
        }
        self._text: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._finish = provider.filtered if reply.finish == "content_filter" else reply.finish
        self._failure: dict[str, Any] | None = None

    async def stream(self) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        await response.prepare(self._request)
        if self._chat and (opening := self._provider.opening):
            await response.write(b"".join(part if isinstance(part, bytes) else self._chunk(part) for part in opening))
        rest = await self._play(response.write)
        if self._reply.cut:
            await response.write(rest)
            self._cut()
        else:
            await response.write_eof(rest + self._ending())
        return response

    async def whole(self) -> web.StreamResponse:
        await self._play(_discard)
        if self._reply.cut:
            self._cut()
        if self._failure:
            return web.json_response({"error": self._failure}, status=400)
        text = "".join(self._text)
        message: dict[str, Any] = {"role": "assistant", "content": text}
        if self._calls:
            message |= {"content": text or None, "tool_calls": self._calls}
        choice = {"message": message} if self._chat else {"text": text}
        body = self._head | {"choices": [{"index": 0, **choice, "finish_reason": self._finish_reason()}]}
        if self._chat:
            body["object"] = "chat.completion"
        return web.json_response(body | ({"usage": self._usage()} if self._reply.usage else {}))

    async def transcript(self) -> web.StreamResponse:
        await self._play(_discard)
        if self._reply.cut:
            self._cut()
        return web.json_response({"text": "".join(self._text)})

    async def _play(self, write: Callable[[bytes], Awaitable[None]]) -> bytes:
        """Writes the frames that are due before each wait, so a slow server catches up. Returns the unwritten bytes."""
        now = asyncio.get_running_loop().time
        before, _, after = self._chunk({"content": "\0"}).rpartition(rb'"\u0000"')
        due = now() + self._reply.first_token_s
        pending = bytearray()
        for step in self._reply._steps:
            if pending and (due > now() or isinstance(step, Gate)):
                await write(bytes(pending))
                pending.clear()
            if due > now():
                await asyncio.sleep(due - now())
            if isinstance(step, str):
                self._text.append(step)
                pending += before + _json(step) + after
            elif isinstance(step, Gate):
                opened = step._arrive()
                while not (await asyncio.wait([opened], timeout=step.ping_s))[0]:
                    await write(self._provider.keep_alive)
                due = now()
                continue
            elif isinstance(step, Reasoning):
                usual = step.field == "reasoning_content"
                if delta := self._provider.reasoning(step.text) if usual else {step.field: step.text}:
                    pending += self._chunk(delta)
            elif isinstance(step, FunctionCall):
                if self._rejects(step):
                    break
                pending += b"".join(self._chunk({"tool_calls": [piece]}) for piece in self._pieces(step))
            else:
                pending += step if isinstance(step, bytes) else _frame(step)
            due += self._reply.token_s
        return bytes(pending)

    def _rejects(self, call: FunctionCall) -> bool:
        """Groq and Gemini read their model's calls, and end the reply at one that they cannot pass on."""
        if self._provider.calls == "gemini" and not is_object(call._text):
            self._finish = "function_call_filter: MALFORMED_FUNCTION_CALL"
            return True
        if not self._provider.validates_calls:
            return False
        names = [function["name"] for function in self._asked.functions]
        if not names or self._asked.get("tool_choice") == "none":
            message = "Tool choice is none, but model called a tool"
        elif call.name not in names:
            message = (
                f"Tool call validation failed: attempted to call tool '{call.name}' which was not in request.tools"
            )
        elif not is_object(call._text):
            message = "Failed to call a function. See 'failed_generation' for more details."
        else:
            return False
        self._failure = {
            "message": message,
            "type": "invalid_request_error",
            "code": "tool_use_failed",
            "failed_generation": f'{{"name": {json.dumps(call.name)}, "arguments": {call._text}}}',
        }
        return True

    def _pieces(self, call: FunctionCall) -> Iterator[dict[str, Any]]:
        """Adds the call to the reply, and yields its entries for `tool_calls` deltas."""
        index, text = len(self._calls), call._text
        whole: dict[str, Any] = {
            "id": self._provider.call_prefix + secrets.token_hex(5)[:9],
            "type": "function",
            "function": {"name": call.name, "arguments": text},
        }
        self._calls.append(whole)
        match self._provider.calls:
            case "gemini":
                if index == 0:
                    whole["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
                yield whole
            case "whole":
                yield {"index": index, **whole}
            case "pieces":
                yield {"index": index, **whole, "function": {"name": call.name, "arguments": ""}}
                for at in range(0, len(text), _PIECE_CHARS):
                    yield {"index": index, "function": {"arguments": text[at : at + _PIECE_CHARS]}}

    def _finish_reason(self) -> str | None:
        says_stop = self._provider.calls == "gemini" and self._asked.get("stream")
        return "tool_calls" if self._calls and self._finish == "stop" and not says_stop else self._finish

    def _ending(self) -> bytes:
        if self._failure:
            return b"event: error\n" + _frame({"error": self._failure | {"status_code": 400}})
        if (finish := self._finish_reason()) is None:
            return b""
        frames = self._chunk({}, finish)
        wanted = self._provider.usage_unasked or (self._asked.get("stream_options") or {}).get("include_usage")
        if self._reply.usage and wanted:
            usage = self._usage()
            match self._provider.usage:
                case "own_chunk":
                    frames += _frame(self._head | {"choices": [], "usage": usage})
                case "with_finish":
                    frames = self._chunk({}, finish, usage=usage)
                case "with_second_finish":
                    frames += self._chunk({}, finish, usage=usage)
                case "with_finish_and_x_groq":
                    frames = self._chunk({}, finish, usage=usage, x_groq={"id": "scripted", "usage": usage})
        return frames + (b"data: [DONE]\n\n" if self._reply.done else b"")

    def _chunk(self, delta: Mapping[str, Any], finish: str | None = None, **fields: Any) -> bytes:
        choice = (
            {"delta": {**self._provider.in_every_delta, **delta}} if self._chat else {"text": delta.get("content", "")}
        )
        return _frame(self._head | {"choices": [{"index": 0, **choice, "finish_reason": finish}], **fields})

    def _usage(self) -> dict[str, Any]:
        read = min(self._asked.tokens, self._asked.window)  # Ollama cuts a longer prompt; the others refuse it.
        written = sum(isinstance(step, str | Reasoning | FunctionCall) for step in self._reply._steps)
        usage: dict[str, Any] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        if self._provider.reasoning_in_total_only:
            usage["completion_tokens"] -= sum(isinstance(step, Reasoning) for step in self._reply._steps)
        cached = min(self._reply.cached_tokens, read)
        stored = min(self._reply.cache_write_tokens, read - cached)
        match self._provider.cache_usage:
            case "reads" if cached:
                usage["prompt_tokens_details"] = {"cached_tokens": cached}
            case "reads_and_writes" if cached or stored:
                usage["prompt_tokens_details"] = {"cached_tokens": cached, "cache_write_tokens": stored}
            case "hits_and_misses":
                usage |= {"prompt_cache_hit_tokens": cached, "prompt_cache_miss_tokens": read - cached}
        return usage

    def _cut(self) -> None:
        if self._request.transport:
            self._request.transport.close()


def _json(value: Any) -> bytes:
    """Raw UTF-8, as real servers send it. A lone surrogate has no such form, and becomes its JSON escape."""
    text = _ENCODER.encode(value)
    return text.encode(errors="backslashreplace")


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def _frame(data: Mapping[str, Any]) -> bytes:
    return b"data: " + _json(dict(data)) + b"\n\n"


async def _discard(data: bytes) -> None:
    """Drops the frames of a reply that is not streamed: only its delays matter."""
