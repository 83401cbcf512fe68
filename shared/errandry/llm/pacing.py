"""Reading many streams in batches. Waking for each token costs several times what the token itself does."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

REST_PER_STREAM_S = 0.005
LONGEST_REST_S = 0.08


class Pacer:
    """Lets tokens gather in their sockets. The more streams there are the longer, and one timer wakes them all."""

    def __init__(self) -> None:
        self._open = 0
        self._resting: list[asyncio.ReadTransport] = []

    @contextmanager
    def stream(self) -> Iterator[None]:
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    def rest(self, transport: asyncio.ReadTransport) -> None:
        if transport.is_closing():
            return
        if not self._resting:
            asyncio.get_running_loop().call_later(min(REST_PER_STREAM_S * self._open, LONGEST_REST_S), self._wake)
        transport.pause_reading()
        self._resting.append(transport)

    def _wake(self) -> None:
        resting, self._resting = self._resting, []
        for transport in resting:
            if not transport.is_closing():
                transport.resume_reading()
