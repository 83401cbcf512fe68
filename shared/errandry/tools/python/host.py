"""The child process that imports one file or entry point, and runs its tools one call at a time.

It uses JSON lines. First it writes the tools that it found. Then, for each call, it writes an empty line before
the tool's code runs, and the outcome after.
"""

import asyncio
import inspect
import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import TypeAdapter, ValidationError

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.runtime.own_limits import limit_memory
from errandry.tools.call import Outcome, ToolContext, ToolError
from errandry.tools.python import OUT_OF_MEMORY
from errandry.tools.python.function import TypedFunction
from errandry.tools.python.imports import Imports
from errandry.tools.python.returned import as_text
from errandry.tools.results import MARGIN_CHARS, MAX_SOURCES, stack_of

_CONTEXT = TypeAdapter(ToolContext)


class Host:
    def __init__(self, target: str, max_chars: int) -> None:
        self._target = target
        self._max_chars = max_chars + MARGIN_CHARS
        self._functions: dict[str, TypedFunction] = {}
        # One loop for all calls, so that a tool may keep a client or a pool between them.
        self._loop = asyncio.Runner()

    def load(self) -> dict[str, Any]:
        imports, found, problems = Imports(), [], []
        try:
            found = imports.tools_of(self._target)
        except (Exception, SystemExit) as error:  # The author's code may raise anything.
            lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == self._target]
            problems.append(f"line {lines[-1]}: {_described(error)}" if lines else _described(error))
        for function in dict.fromkeys(found):
            try:
                typed = TypedFunction(function)
                if self._functions.setdefault(str(typed.definition["name"]), typed) is not typed:
                    raise TypeError(f"another tool here is named {typed.definition['name']}; rename one")
            except TypeError as error:
                problems.append(f"{function.__name__}: {error}")
        return {
            "definitions": [typed.definition for typed in self._functions.values()],
            "problems": problems,
            "files": list(imports.digests),
            "sources": list(imports.digests.values()),
        }

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._reply(self._outcome(self._functions[request["name"]], request))
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        except ToolError as refusal:
            return self._reply(Outcome("failed", str(refusal) or "The tool refused the call."))
        except BaseException as error:  # A tool may raise anything, and may have done its work by then.
            return {"exception": type(error).__name__, "stack": stack_of(error)}

    def _reply(self, outcome: Outcome) -> dict[str, Any]:
        sources = [
            {"title": str(source.get("title", ""))[:1000], "url": str(source.get("url", ""))[:3000]}
            for source in outcome.sources[:MAX_SOURCES]
        ]
        return {"status": outcome.status, "result": as_text(outcome.result)[: self._max_chars], "sources": sources}

    def _outcome(self, typed: TypedFunction, request: dict[str, Any]) -> Outcome:
        try:
            keywords = typed.keywords(request["arguments"], _CONTEXT.validate_python(request["context"]))
        except ValidationError as error:
            diagnostics = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            return Outcome("failed", f"Not run. {diagnostics}")
        result = typed.function(**keywords)
        if inspect.iscoroutine(result):
            result = self._loop.run(result)
        return result if isinstance(result, Outcome) else Outcome("succeeded", as_text(result))


def _described(error: BaseException) -> str:
    if isinstance(error, ImportError) and "attempted relative import" in str(error):
        return (
            f"ImportError: {error}. Stay inside tools/, and import that module relatively too: `from . import _shared`."
        )
    return error.detail if isinstance(error, ErrandryError) else f"{type(error).__name__}: {error}".removesuffix(": ")


def _limit_memory(megabytes: int) -> None:
    limit_memory(megabytes << 20)
    with suppress(OSError):  # If the machine runs out of memory, Linux kills this process before a worker.
        Path("/proc/self/oom_score_adj").write_text("1000")


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Moves the protocol's pipes off stdin and stdout. The tool's stdin is empty, and its stdout goes to stderr."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def main(target: str, megabytes: int, max_chars: int) -> None:
    requests, replies = _take_pipes()
    pid = os.getpid()

    def write(line: str) -> None:
        if os.getpid() != pid:
            # A tool's fork has returned. Its reply would be taken for that of the next call.
            os._exit(0)
        replies.write(line.encode() + b"\n")
        replies.flush()

    _limit_memory(megabytes)
    host = Host(target, max_chars)
    write(json.dumps(host.load(), default=str))
    for request in requests:
        write("")
        write(json.dumps(host.run(jsontext.loads(request))))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
