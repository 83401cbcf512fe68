"""The child process of `isolation.py`. It runs pickled calls from stdin, one at a time, and answers on stdout."""

import os
import pickle
import signal
import struct
import sys

from errandry.runtime.own_limits import OverBudget, limit_memory, lower_priority

HEADER = struct.Struct("!Qd")
"""The size of what follows, and a request's budget in seconds, or whether the process can take another."""
MAX_MEMORY_BYTES = 3 << 30

_OUT_OF_MEMORY = 3
OVER_BUDGET_EXITS = (_OUT_OF_MEMORY, 128 + signal.SIGPROF, 128 + signal.SIGKILL)


def main() -> None:
    lower_priority(5)
    limit_memory(MAX_MEMORY_BYTES)
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    while header := requests.read(HEADER.size):
        size, seconds = HEADER.unpack(header)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # With no handler, its signal ends even C code.
        outcome = _outcome(requests.read(size))
        signal.setitimer(signal.ITIMER_PROF, 0)
        answers.writelines([HEADER.pack(len(outcome), not OverBudget.was_raised), outcome])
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
