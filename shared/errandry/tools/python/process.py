"""The worker's side of one `host` process."""

import json
import signal
from asyncio.subprocess import Process
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from errandry.tools.call import Call, Outcome
from errandry.tools.python import OUT_OF_MEMORY


class ProcessEndedError(Exception):
    """Its text says how the process ended."""


@dataclass(frozen=True, slots=True)
class Contents:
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

    async def contents(self) -> Contents:
        return Contents(**json.loads(await self._line()))

    async def run(self, call: Call) -> Outcome | None:
        """Returns None if the process had died before it took the call, which can then go to another."""
        if self.process.returncode is not None or self._requests.is_closing():
            return None
        context = asdict(replace(call.context, metadata=dict(call.context.metadata)))
        request = {"name": call.spec.name, "arguments": dict(call.arguments), "context": context}
        line = json.dumps(request, default=str).encode() + b"\n"
        call.sending()
        self._requests.write(line)
        if not await self._replies.readline():
            call.sent = False
            return None
        reply = json.loads(await self._line())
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
