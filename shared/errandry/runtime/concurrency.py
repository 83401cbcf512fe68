"""Work on several items at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def for_each(items: Iterable[T], handle: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Takes the items in order. The first error stops the others."""
    remaining = iter(items)

    async def take() -> None:
        for item in remaining:
            await handle(item)

    try:
        async with asyncio.TaskGroup() as takers:
            for _ in range(concurrency):
                takers.create_task(take())
    except ExceptionGroup as group:  # Before Python 3.11.4, `except*` wraps what it raises in a new group.
        raise group.exceptions[0] from None
