"""Converts a file in a child process, which can be limited and killed. No heavy library is loaded here."""

import asyncio
import json
import signal
from dataclasses import asdict
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.files import refusals
from errandry.files.results import Converted as Converted
from errandry.files.results import FileLimits as FileLimits
from errandry.formats.passages import Page
from errandry.runtime.children import PYTHON_VARIABLES, Children


async def convert(path: Path, name: str, limits: FileLimits, *, low_priority: bool = False) -> Converted:
    """Raises an `ErrandryError` of `refusals` if the file is at fault, and `RuntimeError` if the installation is."""
    request = {"path": str(path), "name": name, "limits": asdict(limits)}
    children = Children(show_output=False, variables=PYTHON_VARIABLES)
    try:
        process = await children.start("errandry.files.process", 19 if low_priority else 10)
        async with asyncio.timeout(limits.seconds):
            output, _ = await process.communicate(json.dumps(request).encode())
    except TimeoutError:
        raise refusals.too_slow(limits) from None
    finally:
        await children.close()
    if process.returncode:
        raise _cause_of_exit(process.returncode, limits)
    answer = json.loads(output)
    if "code" in answer:
        raise ErrandryError(answer["code"], answer["detail"])
    pages = tuple(Page(**page) for page in answer["pages"])
    return Converted(**answer | {"pages": pages, "unread_pages": tuple(answer["unread_pages"])})


def _cause_of_exit(status: int, limits: FileLimits) -> Exception:
    match status - 128:
        case signal.SIGXCPU:
            return refusals.too_slow(limits)
        # The kernel kills a process when memory runs out, and C libraries stop themselves when they get none.
        case signal.SIGKILL | signal.SIGABRT | signal.SIGTRAP | signal.SIGILL:
            return refusals.out_of_memory()
        case signal.SIGSEGV | signal.SIGBUS | signal.SIGFPE:
            return refusals.damaged()
    return RuntimeError(f"The file converter exited with status {status}. Check that Errandry is fully installed.")
