"""The process of one role or command: started by its command line, or forked from one that has done the imports."""

import contextlib
import importlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from errandry_services.launcher.child import Child

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])
# An exit code comes through a pipe, which only one thread may read. Starting a fork reads those of all the others.
_POLLING = threading.Lock()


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

    def start(self) -> None:
        self.kill()
        self.log.touch()
        arguments = list(self.command[self.command.index("worker" if "worker" in self.command else "gateway") :])
        self._fork = _start(arguments, env=dict(self.env), cwd=self.options["cwd"], stdout=self.log, stderr=self.log)

    @property
    def pid(self) -> int:
        return self._fork.pid

    @property
    def exit_code(self) -> int | None:
        with _POLLING:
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


def run_forked(arguments, *, input, env, cwd, timeout) -> subprocess.CompletedProcess[str]:
    """Like `subprocess.run` of an `errandry` command, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
        files["stdin"].write_text(input, encoding="utf-8")
        fork = _start(list(map(str, arguments)), env=env, cwd=cwd, **files)
        if not multiprocessing.connection.wait([fork.sentinel], timeout):
            os.killpg(fork.pid, signal.SIGKILL)
            raise subprocess.TimeoutExpired(arguments, timeout)
        output = [files[name].read_text(encoding="utf-8") for name in ("stdout", "stderr")]
    with _POLLING:
        fork.join()
    return subprocess.CompletedProcess(arguments, fork.exitcode, *output)


def _start(arguments, **options):
    fork = _FORKS.Process(target=_run, args=[arguments], kwargs=options)
    with _POLLING:
        fork.start()
    return fork


def _run(arguments, *, env, cwd, stdout, stderr, stdin=os.devnull):
    from errandry.runtime import crash_points
    from errandry_services.cli.main import main

    os.setpgid(0, 0)
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # The fork server has looked it up already.
    importlib.reload(crash_points)  # It reads its variable as it is imported.
    os.dup2(os.open(stdin, os.O_RDONLY), 0)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    main(arguments, prog_name="errandry")


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)
