"""`errandry` commands that run in forks of this process, so that the libraries they share are in memory once.

`multiprocessing` does not suit: its forks keep our files and locks open, and its fork server would be one more process
with a copy of its own.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from errandry.runtime import garbage, tracing
from errandry_services.launcher.child import Child, Process
from errandry_services.launcher.roles import errandry

SHARED_MODULES = (
    "billiard.pool",
    "celery.app.amqp",
    "celery.app.control",
    "celery.apps.worker",
    "celery.backends.base",
    "celery.concurrency.thread",
    "celery.events.dispatcher",
    "celery.worker.components",
    "celery.worker.strategy",
    "kombu.transport.redis",
    "sqlalchemy.dialects.postgresql",
    "errandry_services.cli.worker",
    "errandry_workers.process",
    "errandry_workers.parser",
    "errandry_workers.search",
    "errandry_workers.upkeep",
    "errandry_workers.files",
    "errandry_workers.tools",
)
"""What several roles import. A module that only one needs would cost more here, as that role copies what it touches."""

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Command(Child):
    """Its `command` is the arguments of `errandry`."""

    def spawn(self, output: int, group: int) -> Process:
        arguments = list(map(str, self.command))
        if sys.platform != "linux":  # The system libraries of macOS may crash in a fork.
            return self.execute(errandry(*arguments), output, group)
        _import_shared()
        sys.stdout.flush()
        sys.stderr.flush()
        # Until the fork has its own handlers, a signal would have it stop the whole system, as it does this process.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            if not (pid := os.fork()):
                self._become(arguments, output, group)
            with suppress(OSError):  # Both do it, so that it is done whichever runs first.
                os.setpgid(pid, group)
            return _Fork(pid)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _become(self, arguments: list[str], output: int, group: int) -> NoReturn:
        """Never returns or raises, since the callers' `with` blocks would then stop the system."""
        code = 1
        try:
            os.setpgid(0, group)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.closerange(3, max(int(path.name) for path in Path("/proc/self/fd").iterdir()) + 1)
            env = dict(self.env)
            os.environ.clear()
            os.environ.update(env)
            with suppress(OSError):  # The name in `ps -e` and `top`. The command line stays that of `up`.
                Path("/proc/self/comm").write_text(" ".join(arguments).partition(" --")[0], encoding="utf-8")
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if callable(signal.getsignal(signal.SIGHUP)):
                signal.signal(signal.SIGHUP, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            # By name, as for a new process: the commands import the launcher.
            import_module("errandry_services.cli.main").main(arguments, prog_name="errandry")
        except SystemExit as ended:
            code = ended.code if isinstance(ended.code, int) else int(ended.code is not None)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            try:
                tracing.flush()
                sys.stdout.flush()
                sys.stderr.flush()
            finally:
                os._exit(code)


@cache
def _import_shared() -> None:
    """Then freezes them, since a collection writes to every object, and a fork copies each page that it writes to."""
    for name in SHARED_MODULES:
        import_module(name)
    garbage.freeze_startup()


class _Fork:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def poll(self) -> int | None:
        if self._code is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            self._code = os.waitstatus_to_exitcode(status) if ended else None
        return self._code

    def wait(self, timeout: float | None = None) -> int:
        started = time.monotonic()
        while (code := self.poll()) is None:
            if timeout is not None and time.monotonic() - started >= timeout:
                raise subprocess.TimeoutExpired("errandry", timeout)
            time.sleep(0.01)
        return code

    def send_signal(self, sig: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, sig)
