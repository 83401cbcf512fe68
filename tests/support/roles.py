"""The process of one role: started by its command line, or forked from a process that has done the imports."""

import contextlib
import importlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading

from errandry_services.launcher.child import Child
from errandry_services.launcher.forks import SHARED_MODULES

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "errandry_services.cli.main",
        "errandry_services.gateway.server",
        *SHARED_MODULES,
        "errandry.strategies.single",
        "errandry.tools.toolbox",
        *(f"errandry_workers.{name}" for name in ("process", "llm", "parser", "tools", "files", "upkeep")),
    ]
)


class Role(Child):
    """A role's process. `start()` after an end runs the same command again; `kill()` is SIGKILL."""

    port: int | None = None

    def terminate(self) -> None:
        """Sends SIGTERM without waiting; `wait()` gives the exit code."""
        self.send(signal.SIGTERM)

    def pause(self) -> None:
        self.send(signal.SIGSTOP)

    def resume(self) -> None:
        self.send(signal.SIGCONT)

    @property
    def output(self) -> str:
        assert self.log
        return self.log.read_text(errors="replace")


class ForkedRole(Role):
    """Runs the same command in a process of its own, but without the two seconds of imports."""

    _fork = None
    _polling = threading.Lock()  # The exit code comes through a pipe, which only one thread may read.

    def start(self) -> None:
        self.kill()
        self.log.touch()
        arguments = list(self.command[self.command.index("worker" if "worker" in self.command else "gateway") :])
        self._fork = _FORKS.Process(target=_run, args=(arguments, dict(self.env), self.options["cwd"], self.log))
        self._fork.start()

    @property
    def pid(self) -> int:
        return self._fork.pid

    @property
    def exit_code(self) -> int | None:
        with self._polling:
            return self._fork and self._fork.exitcode

    @property
    def alive(self) -> bool:
        return self._fork is not None and self.exit_code is None

    def send(self, number: signal.Signals) -> None:
        if self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout_s: float | None = None) -> int | None:
        if self.alive:
            multiprocessing.connection.wait([self._fork.sentinel], timeout_s)
        return self.exit_code

    def kill(self) -> None:
        if self.alive:
            self.send(signal.SIGKILL)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()


def _run(arguments, env, folder, log):
    from errandry.runtime import crash_points
    from errandry_services.cli.main import main

    os.setpgid(0, 0)
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    importlib.reload(crash_points)  # It reads its variable as it is imported.
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    main(arguments, prog_name="errandry")


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)
