"""The child process of `isolation.py`. It runs pickled calls from stdin, one at a time, and answers on stdout."""

import os
import pickle
import resource
import signal
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

HEADER = struct.Struct("!Qd")
"""The size of what follows, and a request's budget in seconds, or whether the process can take another."""
MAX_MEMORY_BYTES = 3 << 30

_OUT_OF_MEMORY = 3
OVER_BUDGET_EXITS = (_OUT_OF_MEMORY, 128 + signal.SIGPROF, 128 + signal.SIGKILL)

_was_interrupted = False


class OverBudget(BaseException):
    """It is no `Exception`, so that the work cannot take it for a failure of its own."""


@contextmanager
def cpu_budget(seconds: float) -> Iterator[None]:
    """In this process, raises `OverBudget` wherever the block has got to, for one part of a longer call."""

    def interrupt(*_: object) -> None:
        global _was_interrupted
        _was_interrupted = True  # It may have been in the middle of an import.
        raise OverBudget

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each of NumPy's threads would count against the memory limit.
    for kind, most in ((resource.RLIMIT_DATA, MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with suppress(OSError, ValueError):  # The system may have a lower limit, or none of this kind.
            resource.setrlimit(kind, (most, most))
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    while header := requests.read(HEADER.size):
        size, seconds = HEADER.unpack(header)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # With no handler, its signal ends even C code.
        outcome = _outcome(requests.read(size))
        signal.setitimer(signal.ITIMER_PROF, 0)
        answers.writelines([HEADER.pack(len(outcome), not _was_interrupted), outcome])
        answers.flush()
        del outcome


def _outcome(request: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(request)(), None))
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    except Exception as error:
        return pickle.dumps((None, error))


if __name__ == "__main__":
    main()
