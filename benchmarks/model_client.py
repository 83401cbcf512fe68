"""CPU that the model client spends per call and per token. Run: python benchmarks/model_client.py

The scripted server runs in a process of its own, so only the client's time is counted.
"""

import asyncio
import gc
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvloop

from errandry.conversation.calls import PromptMessage, Request
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.settings.models import ModelProfile

EXCHANGE = [PromptMessage("user", "Some words. " * 20), PromptMessage("assistant", "An answer. " * 20)]
REQUEST = Request([PromptMessage("system", "A rule to follow. " * 250), *EXCHANGE * 5, PromptMessage("user", "Go on.")])


@contextmanager
def server(tokens: int, token_ms: int) -> Iterator[str]:
    options = ["--reply", " word" * tokens, "--token-ms", str(token_ms)]
    command = [sys.executable, "-m", "errandry_services", "scripted-model", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip().partition("=")[2]
        finally:
            process.terminate()


async def measure(tokens: int, token_ms: int, streams: int, rounds: int) -> tuple[float, float]:
    """CPU seconds per call, and network reads per call."""
    reads = 0

    def count(text: str) -> None:
        nonlocal reads
        reads += 1

    async def calls(times: int) -> None:
        for _ in range(times):
            completion = await ModelSession(endpoint)(REQUEST, count)
            assert completion.text == " word" * tokens

    with server(tokens, token_ms) as url:
        endpoint = Endpoint(ModelProfile(base_url=url, model="scripted"))
        await calls(1)
        gc.freeze()
        reads, started = 0, time.process_time()
        await asyncio.gather(*(calls(rounds) for _ in range(streams)))
        spent = time.process_time() - started
        await endpoint.close()
    return spent / (streams * rounds), reads / (streams * rounds)


async def main() -> None:
    call, _ = await measure(1, 0, streams=20, rounds=100)
    print(f"one token, kept-alive connections: {call * 1e3:.2f} ms a call")
    for label, tokens, token_ms, streams in [("in a burst", 5000, 0, 100), ("1,000 paced streams", 200, 50, 1000)]:
        whole, reads = await measure(tokens, token_ms, streams, rounds=1)
        print(f"{tokens} tokens, {label}: {(whole - call) / (tokens - 1) * 1e6:.1f} µs a token, in {reads:.0f} reads")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    uvloop.run(main())
