"""Reads a page's HTML from stdin to stdout. Untrusted markup can keep a parser busy, and a process can be limited."""

import json
import sys

from errandry.formats.markup import readable
from errandry.runtime.own_limits import limit_cpu, limit_memory

_MAX_MEMORY_BYTES = 1 << 30


def main(cpu_seconds: int) -> None:
    """HTML's own rules take quadratic time on deep nesting, and quadratic memory on unclosed formatting tags."""
    limit_cpu(cpu_seconds)
    limit_memory(_MAX_MEMORY_BYTES)
    json.dump(readable(sys.stdin.buffer.read().decode()), sys.stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]))
