"""Python child processes, each supervised by `keeper.py`."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from errandry.tools.keeper import kept

_MAX_LINE_BYTES = 64_000_000


class Children:
    """Starts processes, and at `close` waits until every one is gone."""

    def __init__(self, show_output: bool) -> None:
        self._stderr = None if show_output else DEVNULL
        self._running: dict[Process, asyncio.Task[int]] = {}

    async def start(self, module: str, *arguments: object) -> Process:
        command = [sys.executable, "-P", "-u", "-m", module, *map(str, arguments)]
        process = await asyncio.create_subprocess_exec(
            *kept(command),
            stdin=PIPE,
            stdout=PIPE,
            stderr=self._stderr,
            env={name: value for name, value in os.environ.items() if not name.startswith("ERRANDRY_")},
            # A Ctrl-C meant for the worker must not cut short the calls that it is about to drain.
            start_new_session=True,
            limit=_MAX_LINE_BYTES,
        )
        self._running[process] = asyncio.create_task(process.wait())
        self._running[process].add_done_callback(lambda _: self._running.pop(process))
        return process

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
