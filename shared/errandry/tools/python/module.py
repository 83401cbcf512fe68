"""The tools of one Python file or entry point, and the warm processes that run them."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from errandry.runtime.children import Children
from errandry.settings.tools import ToolSettings
from errandry.tools.call import CHANGED, Invocation, Outcome
from errandry.tools.definition import Definition
from errandry.tools.files import Stamps
from errandry.tools.python.process import HostProcess, ImportResult, ProcessEndedError
from errandry.tools.results import redacted, secrets_of
from errandry.tools.supplier import Supplier

# An import may fail for a transient reason, such as a database that is down.
_FIRST_RETRY_S = 1
_LONGEST_RETRY_S = 60


class PythonModule(Supplier):
    def __init__(self, target: str, settings: ToolSettings, children: Children, imports: asyncio.Semaphore) -> None:
        super().__init__()
        self._target = target
        self._settings = settings
        self._children = children
        self._imports = imports
        self._folder: Stamps | None = None
        self._retry_s, self._retry_at = _FIRST_RETRY_S, 0.0
        self._files: Sequence[Path] = ()
        self._idle: dict[HostProcess, asyncio.TimerHandle] = {}
        self._sources: Sequence[str] = ()
        # One semaphore for each tool, so that a tool that hangs cannot use up the others' slots.
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(settings.python_processes))

    def check(self, folder: Stamps) -> None:
        """Starts a reload if one is due. `folder` has the stamps of the Python files now in the tools folder."""
        if self._folder is None:
            due = True
        elif self.problems:
            due = folder != self._folder or (not self.busy and time.monotonic() > self._retry_at)
        else:
            due = any(folder.get(file) != self._folder.get(file) for file in (Path(self._target), *self._files))
        if due:
            self._folder = folder
            if self.loading is not None:
                self.loading.cancel()
            self.begin(self._load())

    async def close(self) -> None:
        self._sources = ()
        self._end_idle()
        await super().close()

    async def _load(self) -> None:
        try:
            async with self._imports, asyncio.timeout(self._settings.start_timeout_s):
                host, contents = await self._start()
            self._children.end(host.process)
        except TimeoutError:
            contents = ImportResult((), [f"importing it took more than {self._settings.start_timeout_s:g} s"], (), ())
        except (ProcessEndedError, OSError) as error:
            contents = ImportResult((), [f"importing it failed: the process {error}"], (), ())
        secrets = secrets_of(os.environ)
        tools, problems = [], list(contents.problems)
        for document in contents.definitions:
            try:
                # Fingerprint the source only: the schema derives from it, and varies with pydantic's version.
                run = partial(self._run, contents.sources)
                tools.append(Definition.checked(document).tool("python", self._target, run, secrets, contents.sources))
            except ValueError as error:
                problems.append(f"{document['name']}: {error}")
        if contents.sources != self._sources:
            self._end_idle()
        self._sources, self._files = contents.sources, [Path(file) for file in contents.files]
        self.tools, self.problems = tools, [redacted(f"{self._target}: {problem}", secrets) for problem in problems]
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S) if problems else _FIRST_RETRY_S

    async def _start(self) -> tuple[HostProcess, ImportResult]:
        limits = self._settings.python_memory_mb, self._settings.max_output_chars
        host = HostProcess(await self._children.start("errandry.tools.python.host", self._target, *limits))
        try:
            return host, await host.contents()
        except BaseException:
            self._children.end(host.process)
            raise

    async def _run(self, sources: Sequence[str], call: Invocation) -> Outcome:
        call.allow(call.spec.timeout_s + self._settings.start_timeout_s)
        async with self._slots[call.spec.name]:
            try:
                while self._idle and sources == self._sources:
                    # Reuse the most recent process, so that the extra ones from a burst can expire.
                    host, expiry = self._idle.popitem()
                    expiry.cancel()
                    if outcome := await self._run_in(host, sources, call):
                        return outcome
                call.allow(self._settings.start_timeout_s)
                host, contents = await self._start()
                if refusal := _refusal(contents, sources, call.spec.name):
                    self._children.end(host.process)
                    self._folder = None
                    return refusal
                return await self._run_in(host, sources, call) or call.broken("The tool's process ended at its start")
            except ProcessEndedError as error:
                return call.broken(f"The tool's process {error}")

    async def _run_in(self, host: HostProcess, sources: Sequence[str], call: Invocation) -> Outcome | None:
        outcome = None
        try:
            outcome = await host.run(call)
            return outcome
        finally:
            if outcome and sources == self._sources and len(self._idle) < self._settings.python_processes:
                self._idle[host] = asyncio.get_running_loop().call_later(self._settings.python_idle_s, self._end, host)
            else:
                self._children.end(host.process)

    def _end(self, host: HostProcess) -> None:
        self._idle.pop(host).cancel()
        self._children.end(host.process)

    def _end_idle(self) -> None:
        for host in list(self._idle):
            self._end(host)


def _refusal(contents: ImportResult, sources: Sequence[str], name: str) -> Outcome | None:
    """Fails the call if a new process could not load the tool, or loaded different code from what was approved."""
    is_there = any(definition["name"] == name for definition in contents.definitions)
    if not is_there and contents.problems:
        # The problem quotes an exception, so it is for the operator alone.
        return Outcome("failed", "Not run. The tool could not be loaded. `errandry tools check` says why.")
    return None if is_there and contents.sources == sources else CHANGED
