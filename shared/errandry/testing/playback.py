"""Plays a scripted reply or refusal over HTTP, in OpenAI's wire format."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiohttp import web

from errandry.testing.records import Call
from errandry.testing.replies import Gate, Reasoning, Refusal, Reply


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
    def __init__(self, request: web.BaseRequest, call: Call, reply: Reply) -> None:
        self._request = request
        self._call = call
        self._reply = reply
        self._chat = bool(call.messages)
        self._head = {
            "id": "scripted",
            "object": "chat.completion.chunk" if self._chat else "text_completion",
            "created": int(time.time()),
            "model": call.body["model"],
        }

    async def stream(self) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        await response.prepare(self._request)
        if self._chat:
            await response.write(self._chunk({"role": "assistant", "content": ""}))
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
        text = "".join(step for step in self._reply._steps if isinstance(step, str))
        choice = {"message": {"role": "assistant", "content": text}} if self._chat else {"text": text}
        body = self._head | {"choices": [{"index": 0, **choice, "finish_reason": self._reply.finish}]}
        if self._chat:
            body["object"] = "chat.completion"
        return web.json_response(body | ({"usage": self._usage()} if self._reply.usage else {}))

    async def _play(self, write: Callable[[bytes], Awaitable[None]]) -> bytes:
        """Writes whatever is due before each wait, so a server that falls behind catches up. Returns the rest."""
        now = asyncio.get_running_loop().time
        before, _, after = self._chunk({"content": "\0"}).rpartition(rb'"\u0000"')
        due = now() + self._reply.first_token_s
        pending = b""
        for step in self._reply._steps:
            if pending and (due > now() or isinstance(step, Gate)):
                await write(pending)
                pending = b""
            if due > now():
                await asyncio.sleep(due - now())
            if isinstance(step, str):
                pending += before + _json(step) + after
            elif isinstance(step, Gate):
                opened = step._arrive()
                while not (await asyncio.wait([opened], timeout=step.ping_s))[0]:
                    await write(b": ping\n\n")
                due = now()
                continue
            elif isinstance(step, Reasoning):
                pending += self._chunk({step.field: step.text})
            else:
                pending += step if isinstance(step, bytes) else _frame(step)
            due += self._reply.token_s
        return pending

    def _ending(self) -> bytes:
        if self._reply.finish is None:
            return b""
        frames = self._chunk({}, self._reply.finish)
        if self._reply.usage and self._call.body.get("stream_options", {}).get("include_usage"):
            frames += _frame(self._head | {"choices": [], "usage": self._usage()})
        return frames + (b"data: [DONE]\n\n" if self._reply.done else b"")

    def _chunk(self, delta: Mapping[str, str], finish: str | None = None) -> bytes:
        choice = {"delta": delta} if self._chat else {"text": delta.get("content", "")}
        return _frame(self._head | {"choices": [{"index": 0, **choice, "finish_reason": finish}]})

    def _usage(self) -> dict[str, int]:
        read = len(self._call.text) // 4 + 1
        written = sum(isinstance(step, str | Reasoning) for step in self._reply._steps)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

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
    """Takes the frames of a reply that was not asked to stream: only its waits count."""
