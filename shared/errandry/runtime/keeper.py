"""`keeper.py PARENT_PID PROGRAM...` runs a program, and leaves none of its processes behind.

It kills them all when the program exits, on SIGTERM, and when the parent is gone, however that died. It is a process
of its own because a tool that is stuck in C code cannot run a thread or a signal handler to do this.

psutil finds and kills the processes. It cannot act once the parent is dead, and it loses a daemon as soon as the
daemon's own parent exits. Linux's parent-death signal reaches only a direct child, and macOS has none.
"""

import ctypes
import os
import signal
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_ENDING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_WAKING = {signal.SIGCHLD, signal.SIGALRM}
NOT_STARTED = 127


def kept(command: list[str]) -> list[str]:
    """The command line that runs `command` under a keeper."""
    return [sys.executable, "-P", __file__, str(os.getpid()), *command]


def main(parent: int, command: list[str]) -> int:
    if sys.platform == "linux":
        # Orphans, daemons included, become this process's children, so it can still find them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING | _WAKING)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigmask=(), setsigdef=[signal.SIGPIPE])
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return NOT_STARTED
    # Leave the pipes to the program alone, so that the parent sees them close.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    try:
        return _watch(parent, child)
    finally:
        _kill_all(child)


def _watch(parent: int, child: int) -> int:
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    while os.getppid() == parent and signal.sigwait(_ENDING | _WAKING) not in _ENDING:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGKILL


def _kill_all(group: int) -> None:
    import psutil

    descendants = psutil.Process().children(recursive=True)
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    # Repeat, since a process may have forked meanwhile; but only 10 times, since one may be unkillable.
    for _ in range(10):
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)
        if not (descendants := psutil.Process().children(recursive=True)):
            return


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
