"""Limits that a child process sets on itself."""

import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class OverBudget(BaseException):
    """It is no `Exception`, so that the work cannot take it for a failure of its own."""

    was_raised = False
    """If so, the process must take no more work: it may have been in the middle of an import."""


@contextmanager
def cpu_budget(seconds: float) -> Iterator[None]:
    """Raises `OverBudget` wherever the block has got to, for one part of a longer call."""

    def interrupt(*_: object) -> None:
        OverBudget.was_raised = True
        raise OverBudget

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def lower_priority(niceness: int) -> None:
    os.nice(max(0, niceness - os.nice(0)))
    # Linux may share the CPU between sessions first, and this process is in a new one.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(niceness))


def limit_memory(most_bytes: int) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each of NumPy's threads would count against the limit.
    _limit(resource.RLIMIT_DATA, most_bytes, most_bytes)
    _limit(resource.RLIMIT_CORE, 0, 0)  # A core dump would hold users' text.


def limit_cpu(seconds: int) -> None:
    _limit(resource.RLIMIT_CPU, seconds, seconds + 1)


def _limit(kind: int, soft: int, hard: int) -> None:
    with suppress(OSError, ValueError):  # The system may have a lower limit, or none of this kind.
        resource.setrlimit(kind, (soft, hard))
