"""Failures that are shown to a person, and when to try again after one."""

import math
from datetime import UTC, datetime


class ErrandryError(Exception):
    """A failure with a stable `code` and a `detail` that names the cause and the fix.

    The detail reaches terminals, events and logs, so it never holds a secret.
    """

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def __reduce__(self) -> tuple[object, ...]:
        # Subclasses take other arguments, so a copy, such as one from another process, is made without `__init__`.
        return _bare, (type(self), self.detail), self.__dict__


def _bare(kind: type[ErrandryError], detail: str) -> ErrandryError:
    return kind.__new__(kind, detail)


def seconds_to_wait(header: str) -> float | None:
    """Reads a refusal's `Retry-After`. None if it is neither a number of seconds nor a date."""
    try:
        seconds = float(header)
    except ValueError:
        from email.utils import parsedate_to_datetime  # Every process loads this module, and few need to parse a date.

        try:
            moment = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return None
        # HTTP's oldest form of date names no zone, and is in UTC like the others.
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return max(seconds, 0) if math.isfinite(seconds) else None
