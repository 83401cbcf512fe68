"""The child process that imports one file or entry point, and runs its tools one call at a time.

It speaks JSON lines. First it writes what it found. Then, for each call that it reads, it writes an empty line before
the tool's code runs, and the outcome after.
"""

import asyncio
import inspect
import json
import os
import resource
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from errandry.errors import ErrandryError
from errandry.tools.call import Outcome, ToolContext
from errandry.tools.python import OUT_OF_MEMORY
from errandry.tools.python.function import TypedFunction
from errandry.tools.python.imports import Imports
from errandry.tools.results import MARGIN_CHARS, MAX_SOURCES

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
        outcome = self._outcome(self._functions[request["name"]], request)
        sources = [
            {"title": str(source.get("title", ""))[:1000], "url": str(source.get("url", ""))[:3000]}
            for source in outcome.sources[:MAX_SOURCES]
        ]
        return {"status": outcome.status, "result": _text(outcome.result)[: self._max_chars], "sources": sources}

    def _outcome(self, typed: TypedFunction, request: dict[str, Any]) -> Outcome:
        try:
            keywords = typed.keywords(request["arguments"], _CONTEXT.validate_python(request["context"]))
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            return Outcome("failed", f"Not run. {faults}")
        try:
            result = typed.function(**keywords)
            if inspect.iscoroutine(result):
                result = self._loop.run(result)
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        except Exception as error:  # A tool refuses by raising, and may raise anything.
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            return Outcome("failed", _described(error))
        return result if isinstance(result, Outcome) else Outcome("succeeded", _text(result))


def _text(result: object) -> str:
    if result is None or isinstance(result, str):
        return result or ""
    try:
        return json.dumps(to_jsonable_python(result, fallback=str), ensure_ascii=False)
    except ValueError:
        # The work is done, so a result that JSON cannot hold must not pass for a failure.
        return repr(result)


def _described(error: BaseException) -> str:
    return error.detail if isinstance(error, ErrandryError) else f"{type(error).__name__}: {error}".removesuffix(": ")


def _limit_memory(megabytes: int) -> None:
    # Other systems refuse or ignore these.
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Moves the pipes out of the tool's way: it reads nothing from stdin, and what it prints goes to the log."""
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
        write(json.dumps(host.run(json.loads(request))))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
