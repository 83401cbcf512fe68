"""A child process that cannot outlive this one, even if this one is killed.

psutil and `atexit` cannot do this, since nothing runs in a killed process. Linux's parent-death signal misses
grandchildren, and macOS has none. So each child has a shell as its watchdog.

The wrapper that tools run under, `errandry.runtime.keeper`, does not suit servers. It kills at once, where Postgres
needs its own signal and time to stop. It hides the program's process id and a failure to start. And it costs 4 MB for
each child, where the shell costs 0.1 MB.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from errandry.errors import ErrandryError

LOG_BYTES = 5_000_000

# A shell leads each child's process group and reads a pipe from us, which closes however we end. It then asks the
# child to stop, gives it five seconds, and kills the group: so grandchildren, such as a model's runner, go too.
_WATCHDOG = """trap '' HUP INT TERM; read pid; read _; kill -s "$1" "$pid"; n=0
while [ $n -lt 50 ] && kill -0 "$pid"; do sleep 0.1; n=$((n + 1)); done; kill -s KILL 0"""


class Process(Protocol):
    """The part of `subprocess.Popen` that a `Child` uses."""

    pid: int

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...
    def send_signal(self, sig: int) -> None: ...


@dataclass(eq=False)
class Child:
    """One program, which can be started again after it has ended. With no `log`, it writes to our standard error."""

    name: str
    command: Sequence[str | Path]
    env: Mapping[str, str] = field(repr=False)
    log: Path | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    options: Mapping[str, Any] = field(default_factory=dict)
    """More arguments for `subprocess.Popen`."""

    _process: Process | None = field(default=None, init=False, repr=False)
    _watchdog: subprocess.Popen[bytes] | None = field(default=None, init=False, repr=False)

    def start(self) -> None:
        self.kill()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", self.stop_signal.name.removeprefix("SIG")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
            bufsize=0,
            process_group=0,
            close_fds=False,  # The watchdog inherits the home's lock, and holds it until the group is gone.
        )
        try:
            with self.log.open("ab") if self.log else contextlib.nullcontext() as log:
                self._process = self.spawn(log.fileno() if log else 2, self._watchdog.pid)
        except OSError as error:
            self.kill()
            raise ErrandryError("cannot_start", f"Cannot start {self.name}: {error}") from None
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self._process.pid)

    def spawn(self, output: int, group: int) -> Process:
        return self.execute(self.command, output, group)

    def execute(self, command: Sequence[str | Path], output: int, group: int) -> Process:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **self.options}
        return subprocess.Popen(command, env=self.env, process_group=group, **options)

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} was never started"
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    @property
    def alive(self) -> bool:
        """False as well once its watchdog is gone, since nothing would then clean up after it."""
        return self._watchdog is not None and self._watchdog.poll() is None and self.exit_code is None

    def send(self, number: signal.Signals) -> None:
        """Signals the program itself, not its children."""
        if self._process:
            self._process.send_signal(number)

    def wait(self, timeout_s: float | None = None) -> int | None:
        """The exit code, or None if the program still runs after `timeout_s`."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._process:
                self._process.wait(timeout_s)
        return self.exit_code

    def stop(self, grace_s: float = 10) -> None:
        stop_all([self], grace_s)

    def kill(self) -> None:
        """Ends the program and whatever it started, at once."""
        if self._watchdog is None:
            return
        # macOS answers EPERM for a group of zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._watchdog.pid, signal.SIGKILL)
        self.send(signal.SIGKILL)
        self.wait()
        self._watchdog.communicate()
        self._watchdog = None

    def run(self) -> bool:
        """Runs the program to its end, and says whether it succeeded."""
        try:
            self.start()
            return self.wait() == 0
        finally:
            self.kill()

    def await_ready(self, ready: Callable[[], object], timeout_s: float = 120) -> None:
        deadline = time.monotonic() + timeout_s
        while not ready():
            if not self.alive:
                raise self.failure(f"ended with code {self.exit_code} while starting")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {timeout_s:.0f} s")
            time.sleep(0.05)

    def failure(self, what: str) -> ErrandryError:
        evidence = f" Its log, {self.log}, ends:\n{self.tail()}" if self.log else ""
        return ErrandryError("cannot_start", f"{self.name} {what}.{evidence}")

    def tail(self, lines: int = 12) -> str:
        if not self.log or not self.log.exists():
            return ""
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - 500 * lines))
            return "\n".join(f"  {line}" for line in file.read().decode(errors="replace").splitlines()[-lines:])

    def rotate_log(self) -> None:
        """Copies a full log to `NAME.1` and empties it. The program appends, so it need not reopen the file."""
        # A full disk or a deleted log must not end the supervisor.
        with contextlib.suppress(OSError):
            if self.log and self.log.stat().st_size > LOG_BYTES:
                try:
                    shutil.copyfile(self.log, f"{self.log}.1")
                finally:
                    os.truncate(self.log, 0)


def stop_all(children: Iterable[Child], grace_s: float = 10) -> None:
    """Asks all of them to stop, waits for them together, and kills what is left."""
    children = list(children)
    deadline = time.monotonic() + grace_s
    try:
        for child in children:
            child.send(child.stop_signal)
            child.send(signal.SIGCONT)
        for child in children:
            child.wait(max(0, deadline - time.monotonic()))
    finally:
        for child in children:
            child.kill()
