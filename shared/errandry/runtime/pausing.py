"""Lets plain functions wait for the event loop, as SQLAlchemy does, by running their coroutine in a greenlet.

A schema is checked deep inside the strategies and inside pydantic's validators, where nothing can be awaited.
"""

import types
from collections.abc import Awaitable, Generator
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")


class _Pausable(greenlet):  # type: ignore[misc]
    pass


@types.coroutine
def pausable(work: Awaitable[T]) -> Generator[Any, Any, T]:
    """Awaits `work`, in which any function may call `wait`."""
    inner = _Pausable(wait)
    inner.gr_context = getcurrent().gr_context
    given = inner.switch(work)
    while not inner.dead:
        thrown = None
        try:
            yield given
        except BaseException as error:
            thrown = error
        given = inner.switch(thrown)
    result: T = given
    return result


def can_wait() -> bool:
    return isinstance(getcurrent(), _Pausable)


def wait(work: Awaitable[T]) -> T:
    """Does what `await` does: hands each future that `work` waits for to its task, and passes a cancellation on."""
    steps, outer = work.__await__(), getcurrent().parent
    assert outer
    try:
        future = next(steps)
        while True:
            error = outer.switch(future)
            future = next(steps) if error is None else steps.throw(error)
    except StopIteration as ended:
        result: T = ended.value
        return result
