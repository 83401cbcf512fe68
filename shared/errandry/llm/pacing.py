"""Reading many streams in batches. Waking for each token costs several times what the token itself does."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

PAUSE_PER_STREAM_S = 0.005
LONGEST_PAUSE_S = 0.1


class Pacer:
    """Pauses sockets so that tokens accumulate. More streams mean a longer pause; one timer resumes them all."""

    def __init__(self) -> None:
        self._open = 0
        self._paused: list[asyncio.ReadTransport] = []

    @contextmanager
    def stream(self) -> Iterator[None]:
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    def pause(self, transport: asyncio.ReadTransport) -> None:
        if transport.is_closing():
            return
        if not self._paused:
            asyncio.get_running_loop().call_later(min(PAUSE_PER_STREAM_S * self._open, LONGEST_PAUSE_S), self._resume)
        transport.pause_reading()
        self._paused.append(transport)

    def _resume(self) -> None:
        paused, self._paused = self._paused, []
        for transport in paused:
            if not transport.is_closing():
                transport.resume_reading()
