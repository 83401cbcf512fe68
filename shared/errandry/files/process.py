"""`process.py NICENESS` converts one file. The request comes as JSON on stdin, and the answer goes to stdout."""

import json
import math
import os
import resource
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.files import refusals
from errandry.files.kinds import read
from errandry.files.results import FileLimits


def main(niceness: int) -> None:
    os.nice(max(0, niceness - os.nice(0)))
    # Linux may share the CPU between sessions first, and this process is in a new one.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(niceness))
    # openpyxl loads numpy, whose threads would each count against the memory limit.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    request = json.load(sys.stdin)
    limits = FileLimits(**request["limits"])
    _limit(limits)
    try:
        answer = json.dumps(_answer(Path(request["path"]).read_bytes(), request["name"], limits))
    except MemoryError:
        answer = ""  # What filled the memory is freed only after this block.
    sys.stdout.write(answer or json.dumps(vars(refusals.out_of_memory())))


def _limit(limits: FileLimits) -> None:
    seconds = math.ceil(limits.seconds)
    for kind, soft, hard in (
        (resource.RLIMIT_CPU, seconds, seconds + 1),
        (resource.RLIMIT_DATA, limits.memory_bytes, limits.memory_bytes),
        (resource.RLIMIT_CORE, 0, 0),  # A core dump would hold the file.
    ):
        with suppress(OSError, ValueError):  # The system may have a lower limit, or none of this kind.
            resource.setrlimit(kind, (soft, hard))


def _answer(data: bytes, name: str, limits: FileLimits) -> dict[str, Any]:
    try:
        return asdict(read(data, name, limits))
    except ErrandryError as error:
        return vars(error)
    except (MemoryError, ImportError):
        raise
    except Exception:  # The libraries have no one error for a damaged file.
        return vars(refusals.damaged())


if __name__ == "__main__":
    main(int(sys.argv[1]))
