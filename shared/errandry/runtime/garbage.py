"""Python's garbage collector, set for a server."""

import ctypes
import gc

_YOUNG_OBJECTS = 10_000
"""A busy process holds more than Python's default at any time, so each collection would walk them and free little."""


def freeze_startup() -> None:
    """Leaves all that exists now out of later collections, which then cost less and stall no stream."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what loading has freed, unless asked.
        trim(0)
