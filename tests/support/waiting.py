"""Waiting on a condition rather than on the clock."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

WAIT_TIMEOUT_S = 60.0
"""The default timeout. It is generous, since only a test that is about to fail waits this long."""


def wait_until(condition: Callable[[], T | None], what: str = "", timeout_s: float = WAIT_TIMEOUT_S) -> T:
    """Gives the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    pause = 0.01
    while not (value := condition()):
        _check(deadline, condition, what)
        time.sleep(pause := min(pause * 1.3, 0.2))
    return value


async def eventually(
    condition: Callable[[], Awaitable[T | None] | T | None], what: str = "", timeout_s: float = WAIT_TIMEOUT_S
) -> T:
    """`wait_until` for async tests; the condition may be async too."""
    deadline = time.monotonic() + timeout_s
    while True:
        result = condition()
        if value := await result if inspect.isawaitable(result) else result:
            return value
        _check(deadline, condition, what)
        await asyncio.sleep(0.02)


def _check(deadline: float, condition: Callable[[], object], what: str) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError(f"Gave up waiting for {what or getattr(condition, '__qualname__', condition)}")
