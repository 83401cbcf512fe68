"""Logs as JSON lines, each with the tenant, conversation, turn and attempt that it belongs to."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from errandry.text import storable

_context: ContextVar[dict[str, object] | None] = ContextVar("log_context", default=None)


def bind(**fields: object) -> None:
    """Adds fields to all that the current asyncio task logs from now on."""
    _context.set(bound() | fields)


def bound() -> dict[str, object]:
    return _context.get() or {}


class JsonFormatter(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "role": self._role,
            "logger": record.name,
            "message": storable(record.getMessage()),
            **bound(),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own words may quote a user's text or a secret.
            line["exception"] = record.exc_info[0].__qualname__
            line["stack"] = "".join(traceback.format_tb(record.exc_info[2]))
        return orjson.dumps(line, default=str).decode()


def configure(role: str, level: str) -> None:
    """`level` applies to Errandry. Libraries log warnings only, since their debug output holds prompts and keys."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(role))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("errandry", "errandry_services", "errandry_workers"):
        logging.getLogger(package).setLevel(level)
