"""Errandry's public Python names. Each is loaded on first use, so that importing one costs only its own weight."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "ErrandryError": "errandry.errors",
    "ToolContext": "errandry.tools.call",
    "tool": "errandry.tools.python.decorator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'errandry' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
