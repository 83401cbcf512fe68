"""Gives each frequent prompt its own slot in Ollama's prompt cache, and has the model read it ahead of time.

Ollama sends a call to the free slot whose text starts most like the call's, and to the first slot in a tie. Calls that
come one at a time therefore all use the first slot, and each evicts the prompt before it. `OLLAMA_MULTIUSER_CACHE` is
meant to prevent that, but in Ollama 0.24 it crashes the runner.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import httpx2
import psutil

from errandry.strategies.templating import FREQUENT, opening


def slot_count(slot_bytes: int) -> int:
    """One for each frequent prompt and one for all the others, within a fifth of the machine's memory."""
    return max(1, min(len(FREQUENT) + 1, psutil.virtual_memory().total // 5 // slot_bytes))


def slot_filler(ollama_url: str, model: str, slots: int) -> Callable[[int], Iterator[None]]:
    """What it returns takes Ollama's process id, and yields while Ollama has callers, whose turns it would slow down.

    That imports nothing, so a thread may run it while this process forks. A failure is ignored: it only makes turns
    slower, and they report a server that is down.
    """
    prompts = [
        [{"role": message.role, "content": message.content} for message in opening(template)]
        for template in FREQUENT[: slots - 1]
    ]
    no_keep_alive = httpx2.Limits(max_keepalive_connections=0)  # So that any open connection is another caller's.
    connect = partial(httpx2.Client, base_url=ollama_url, timeout=None, trust_env=False, limits=no_keep_alive)
    with suppress(httpx2.HTTPError), connect() as ollama:
        ollama.get("/api/version")  # A first request loads the rest of the client.

    def fill(pid: int) -> Iterator[None]:
        with suppress(httpx2.HTTPError, psutil.Error), connect() as ollama:
            _reserve(ollama, model, ["-", *(prompt[0]["content"].split()[0] for prompt in prompts)])
            for prompt in prompts:
                while _has_callers(pid, ollama.base_url.port):
                    yield
                ollama.post("/api/chat", json={"model": model, "messages": prompt, "options": {"num_predict": 1}})

    return fill


def _has_callers(pid: int, port: int | None) -> bool:
    """A worker keeps its connection for a while after a call, so this also holds between the calls of a turn."""
    connections = psutil.Process(pid).net_connections("tcp4")
    return any(each.status == psutil.CONN_ESTABLISHED and each.laddr[1:] == (port,) for each in connections)


def _reserve(ollama: httpx2.Client, model: str, first_words: list[str]) -> None:
    """A slot is busy while its call streams, so each call has to take the next. The format keeps a call going."""
    streams = []
    for word in first_words:
        messages = [{"role": "system", "content": word}, {"role": "user", "content": "Count."}]
        call = {"model": model, "messages": messages, "format": {"const": "1 " * 100}}
        streams.append(ollama.send(ollama.build_request("POST", "/api/chat", json=call), stream=True))
    for stream in streams[:-1]:
        stream.close()
    # Ollama frees the slot of a closed call at that call's next token, so wait for a few.
    list(islice(streams[-1].iter_lines(), 6))
    streams[-1].close()
