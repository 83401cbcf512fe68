"""Logs as JSON lines, each with the tenant, conversation, turn and attempt that it belongs to."""

import linecache
import logging
import sys
import threading
import traceback
import warnings
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from errandry.errors import ErrandryError
from errandry.formats.passwords import without_passwords
from errandry.formats.text import storable

_PACKAGES = ("errandry", "errandry_services", "errandry_workers")
_LEFT_OUT = "…"

logger = logging.getLogger(__name__)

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
        ours = record.name.partition(".")[0] in _PACKAGES
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "role": self._role,
            "logger": record.name,
            "message": storable(without_passwords(_message(record) if ours else _library_message(record))),
            **bound(),
        }
        if not ours:
            line["source"] = f"{record.filename}:{record.lineno}"
        if record.exc_info and record.exc_info[0]:
            # An exception's message may quote a user's text or a secret.
            line["exception"] = record.exc_info[0].__qualname__
            line["stack"] = "".join(traceback.format_tb(record.exc_info[2]))
        return orjson.dumps(line, default=str).decode()


def configure(role: str, level: str) -> None:
    """`level` applies to Errandry. Libraries log warnings only, since their debug output holds prompts and keys."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(role))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level)
    # Python would print each of these itself, with the exception's message.
    logging.raiseExceptions = False
    sys.excepthook = lambda _kind, error, _stack: _uncaught(error)
    threading.excepthook = lambda raised: _uncaught(raised.exc_value)
    sys.unraisablehook = lambda raised: _uncaught(raised.exc_value)
    warnings.showwarning = _warned


def _uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        logger.error("Uncaught %s", error, exc_info=error)


def _warned(message: object, category: type[Warning], filename: str, lineno: int, *_: object, **__: object) -> None:
    logger.warning("%s at %s:%d", category.__name__, filename, lineno)


def _message(record: logging.LogRecord) -> str:
    template = str(_redact_exception(record.msg))
    if isinstance(record.args, tuple) and record.args:
        return template % tuple(map(_redact_exception, record.args))
    return template % record.args if record.args else template


def _redact_exception(value: object) -> object:
    """Replaces an exception with its type's name. Only Errandry's own errors have messages that are safe to log."""
    return type(value).__name__ if isinstance(value, BaseException) and not isinstance(value, ErrandryError) else value


def _library_message(record: logging.LogRecord) -> str:
    """Libraries quote exceptions, requests and URLs, so only words that appear in their source code are kept."""
    source = " ".join("".join(linecache.getlines(record.pathname)).split())
    words, kept = record.msg.split() if isinstance(record.msg, str) else [], 0
    while kept < len(words) and " ".join(words[: kept + 1]) in source:
        kept += 1
    if not words or kept < len(words):
        return " ".join([*words[:kept], _LEFT_OUT])
    template = " ".join(words)
    try:
        if isinstance(record.args, Mapping):
            return template % {name: _redact_argument(value) for name, value in record.args.items()}
        return template % tuple(map(_redact_argument, record.args or ()))
    except (TypeError, ValueError, KeyError):
        return template


def _redact_argument(value: object) -> object:
    """Keeps only an exception's type, or a small number such as a status code or a delay."""
    if isinstance(value, BaseException):
        return _redact_exception(value)
    return value if isinstance(value, int | float) and abs(value) < 1000 else _LEFT_OUT
