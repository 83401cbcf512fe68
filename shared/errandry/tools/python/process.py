"""The worker's side of one `host` process."""

import json
import logging
import signal
from asyncio.subprocess import Process
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from errandry.formats import jsontext
from errandry.tools.call import Invocation, Outcome
from errandry.tools.python import OUT_OF_MEMORY

logger = logging.getLogger(__name__)


class ProcessEndedError(Exception):
    """The host process ended. The message says how."""


@dataclass(frozen=True, slots=True)
class ImportResult:
    """What a process found on import. `sources` are the digests of its `files`."""

    definitions: Sequence[dict[str, Any]]
    problems: Sequence[str]
    files: Sequence[str]
    sources: Sequence[str]


class HostProcess:
    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        self.process = process
        self._requests = process.stdin
        self._replies = process.stdout

    async def contents(self) -> ImportResult:
        return ImportResult(**json.loads(await self._line()))

    async def run(self, call: Invocation) -> Outcome | None:
        """Returns None if the process had died before it took the call, which can then go to another."""
        if self.process.returncode is not None or self._requests.is_closing():
            return None
        line = jsontext.dumps({"name": call.spec.name, "arguments": call.arguments, "context": call.context}) + b"\n"
        call.sending()
        self._requests.write(line)
        if not await self._replies.readline():
            call.sent = False
            return None
        reply = json.loads(await self._line())
        if "exception" in reply:
            logger.error("Tool %s raised %s\n%s", call.spec.name, reply["exception"], reply["stack"])
            return call.broken(f"The tool raised {reply['exception']}")
        if reply["status"] not in ("succeeded", "failed", "unknown"):
            return call.broken(f"The tool gave the status {reply['status']!r}, which does not exist")
        return Outcome(**reply)

    async def _line(self) -> bytes:
        line = await self._replies.readline()
        if line.endswith(b"\n"):
            return line
        status = await self.process.wait()
        if status == OUT_OF_MEMORY:
            raise ProcessEndedError("ran out of memory (the cap is tools.python_memory_mb)")
        if status - 128 in signal.valid_signals():
            raise ProcessEndedError(f"was ended by a signal ({signal.strsignal(status - 128)})")
        raise ProcessEndedError(f"exited with status {status}")
