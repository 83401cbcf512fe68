"""A deadline that is cheap to move: a stream moves it with every token."""

import asyncio


class Deadline:
    """Expires `timeout` once the loop's clock passes `at`. One timer checks every `tick_s`, even if `at` moves."""

    def __init__(self, timeout: asyncio.Timeout, first_s: float, tick_s: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._tick_s = tick_s
        self.at = self._loop.time() + first_s
        self._timer = self._loop.call_later(min(first_s, tick_s), self._check, False)

    def cancel(self) -> None:
        self._timer.cancel()

    def _check(self, overdue: bool) -> None:
        left = self.at - self._loop.time()
        if left > 0:
            self._timer = self._loop.call_later(min(left, self._tick_s), self._check, False)
        elif overdue:
            self._timeout.reschedule(0)
        else:
            # If this process was paused, tokens may be waiting in the socket: allow time to read them.
            self._timer = self._loop.call_later(0.02, self._check, True)
