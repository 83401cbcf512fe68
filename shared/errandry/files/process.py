"""`process.py NICENESS` converts one file. The request comes as JSON on stdin, and the answer goes to stdout."""

import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.files import refusals
from errandry.files.kinds import read
from errandry.files.results import FileLimits
from errandry.runtime.own_limits import limit_cpu, limit_memory, lower_priority


def main(niceness: int) -> None:
    lower_priority(niceness)
    request = json.load(sys.stdin)
    limits = FileLimits(**request["limits"])
    limit_cpu(math.ceil(limits.seconds))
    limit_memory(limits.memory_bytes)
    try:
        answer = json.dumps(_answer(Path(request["path"]).read_bytes(), request["name"], limits))
    except MemoryError:
        answer = ""  # What filled the memory is freed only after this block.
    sys.stdout.write(answer or json.dumps(vars(refusals.out_of_memory())))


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
