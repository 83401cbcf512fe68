"""Python child processes, each supervised by `keeper.py`."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Collection
from contextlib import suppress

from errandry.runtime.keeper import kept

# Only what Python needs to start: any other variable may hold a secret.
PYTHON_VARIABLES = (
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUSERBASE",
    "PYTHONPYCACHEPREFIX",
    "HOME",
    "LD_LIBRARY_PATH",
    "LANG",
)

_MAX_LINE_BYTES = 64_000_000


class Children:
    """Starts processes, and at `close` waits until every one is gone.

    They inherit the variables named in `variables`, or else all but Errandry's own.
    """

    def __init__(self, show_output: bool, variables: Collection[str] | None = None) -> None:
        self._variables = variables
        self._stderr = None if show_output else DEVNULL
        self._running: dict[Process, asyncio.Task[int]] = {}

    async def start(self, module: str, *arguments: object) -> Process:
        command = [sys.executable, "-P", "-u", "-m", module, *map(str, arguments)]
        process = await asyncio.create_subprocess_exec(
            *kept(command),
            stdin=PIPE,
            stdout=PIPE,
            stderr=self._stderr,
            env={name: value for name, value in os.environ.items() if self._inherits(name)},
            # A Ctrl-C meant for the worker must not cut short the calls that it is about to drain.
            start_new_session=True,
            limit=_MAX_LINE_BYTES,
        )
        self._running[process] = asyncio.create_task(process.wait())
        self._running[process].add_done_callback(lambda _: self._running.pop(process))
        return process

    def _inherits(self, name: str) -> bool:
        return not name.startswith("ERRANDRY_") if self._variables is None else name in self._variables

    @staticmethod
    def end(process: Process) -> None:
        """Has the keeper kill the process and all that it started."""
        if process.returncode is None:
            with suppress(ProcessLookupError):
                # Not `terminate`, which may reap the process behind the event loop's back.
                os.kill(process.pid, signal.SIGTERM)
        if process.stdin is not None:
            process.stdin.close()

    async def close(self) -> None:
        for process in self._running:
            self.end(process)
        if self._running:
            await asyncio.wait(self._running.values(), timeout=5)
