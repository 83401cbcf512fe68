"""Work whose cost a caller chooses, such as a pattern, a schema or a template, and its budget of CPU time.

Mark such a function `@budgeted`, have it call `start` with its budget, and `check` as it goes. In a gateway or a
worker, `errandry.runtime.isolation` then decides where it runs. Anywhere else it is an ordinary call.
"""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from errandry.formats.json_limits import count_values

P = ParamSpec("P")
T = TypeVar("T")

TRIAL_SECONDS = 0.01
"""How long work is tried on the event loop."""
_LONGEST_STEP_SECONDS = 0.05
_MOST_WALKED_VALUES = 5000

runner: ContextVar[Callable[[Callable[[], Any]], Any] | None] = ContextVar("runner", default=None)
"""What runs each budgeted call of the current request or turn."""

_is_trial: ContextVar[bool] = ContextVar("is_trial", default=False)
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class NotQuick(BaseException):
    """Ends a trial. It is no `Exception`, so that the work cannot take it for a failure of its own."""


def budgeted(function: Callable[P, T]) -> Callable[P, T]:
    """`function` may be begun twice, and in another process. So it changes nothing, and its values can be pickled."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        if (run := runner.get()) is None or _is_trial.get():
            return function(*arguments, **options)
        result: T = run(partial(call, *arguments, **options))
        return result

    return call


def trial(work: Callable[[], T]) -> T:
    """Raises `NotQuick` if the work needs more than `TRIAL_SECONDS`."""
    before = _is_trial.set(True)
    try:
        return work()
    finally:
        _is_trial.reset(before)


def start(seconds: float) -> None:
    """Only this thread's time counts."""
    _deadline.set(time.thread_time() + (TRIAL_SECONDS if _is_trial.get() else seconds))


def check() -> float:
    """Returns the seconds that are left, or raises what `spent` gives."""
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise spent()
    return left


def spent() -> BaseException:
    return NotQuick() if _is_trial.get() else TimeoutError()


def expect(seconds: float) -> None:
    """Comes before a step that cannot be interrupted, such as compiling, with a high estimate of its time."""
    if seconds > _LONGEST_STEP_SECONDS and _is_trial.get():
        raise NotQuick


def expect_walk(value: Any) -> None:
    """Comes before a step that visits all of a JSON value."""
    if _is_trial.get() and count_values(value, _MOST_WALKED_VALUES) > _MOST_WALKED_VALUES:
        raise NotQuick
