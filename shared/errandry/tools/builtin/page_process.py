"""Reads a page's HTML from stdin to stdout. Untrusted markup can keep a parser busy, and a process can be limited."""

import json
import resource
import sys
from contextlib import suppress

from errandry.formats.markup import readable

_MAX_MEMORY_BYTES = 1 << 30


def main(cpu_seconds: int) -> None:
    """HTML's own rules take quadratic time on deep nesting, and quadratic memory on unclosed formatting tags."""
    for limit, most in ((resource.RLIMIT_CPU, cpu_seconds), (resource.RLIMIT_DATA, _MAX_MEMORY_BYTES)):
        with suppress(OSError, ValueError):  # The system may have a lower limit, or none of this kind.
            resource.setrlimit(limit, (most, most))
    json.dump(readable(sys.stdin.buffer.read().decode()), sys.stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]))
