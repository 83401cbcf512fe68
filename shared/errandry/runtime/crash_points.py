"""Named places where tests make a process die, or freeze, to prove that nothing is lost there.

`ERRANDRY_CRASH_AT` holds a point's name. The process gets SIGKILL on reaching it, or SIGSTOP, once, if the name is
preceded by `pause `. Every routine has `before ROUTINE` and `after ROUTINE`, on either side of its commit.
"""

import os
import signal

_armed = os.environ.get("ERRANDRY_CRASH_AT", "")


def crash_point(name: str) -> None:
    global _armed
    if _armed and _armed.removeprefix("pause ") == name:
        pause, _armed = _armed != name, ""
        # Signal this thread. A signal to the process may reach another thread first, while this one passes the point.
        signal.raise_signal(signal.SIGSTOP if pause else signal.SIGKILL)
