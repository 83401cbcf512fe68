"""The time that OpenAI's protocol adds before the first token, against the gateway's own routes."""

import statistics
import uuid
from contextlib import asynccontextmanager

import orjson

from benchmarks.costs.contenders import TASK, Received, errandry, expected
from benchmarks.costs.meters import spread
from benchmarks.costs.side_by_side import first_delta_ms


class ChatCompletions:
    """Sends the whole history each time, and no id. Its first token is the draft's first, as the other's is."""

    def __init__(self, ours):
        self._http = ours.http

    @asynccontextmanager
    async def conversation(self):
        body = {"model": TASK, "stream": True, "user": uuid.uuid4().hex, "messages": []}

        async def say(text):
            body["messages"].append({"role": "user", "content": text})
            received, whole = Received(), ""
            async with self._http.post("/v1/chat/completions", json=body) as response:
                async for line in response.content:
                    if line.startswith(b"data: {"):
                        whole += orjson.loads(line[5:])["choices"][0]["delta"].get("content", "")
                        if not received.pieces and whole.partition("\n\n")[2]:
                            received.add(whole)
            assert whole.endswith(expected(text)), whole
            body["messages"].append({"role": "assistant", "content": whole})
            return received

        yield say


async def run(model_url, options):
    async with errandry(model_url) as ours:
        adapter = ChatCompletions(ours)
        await first_delta_ms(ours), await first_delta_ms(adapter)
        pairs = [(await first_delta_ms(ours), await first_delta_ms(adapter)) for _ in range(options.runs)]
    print(
        f"p50 before the first token, with an open event stream, ms: {statistics.median(own for own, _ in pairs):.1f}"
    )
    print(f"Added by OpenAI's protocol, ms (target 10): {spread([adapted - own for own, adapted in pairs])}")
