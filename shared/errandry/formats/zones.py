"""Time zones, by name or as an offset from UTC."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from errandry.formats.diagnostics import did_you_mean

_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+−–]) ?([0-9]{1,2})(?::?([0-5][0-9]))?")


def time_zone(name: str) -> tzinfo:
    """Reads `Europe/Paris`, `UTC+8`, `GMT-3` or `+05:30`, in any case. Raises `ValueError`.

    `UTC+8` is eight hours ahead of UTC, as people mean it. The zone database's own `Etc/GMT+8` is eight behind.
    """
    folded = name.strip().lower()
    if folded in _names():
        return ZoneInfo(_names()[folded])
    if written := _OFFSET.fullmatch(folded):
        offset = timedelta(hours=int(written[2]), minutes=int(written[3] or 0)) * (1 if written[1] == "+" else -1)
        if not timedelta(hours=-12) <= offset <= timedelta(hours=14):
            raise ValueError("is not a time zone. Give an offset from UTC-12 to UTC+14.")
        return timezone(offset)
    # The name that is nearest to a mistyped offset is another offset's, or has the opposite sign.
    fix = "" if re.search(r"\d", name) else did_you_mean(name, _names().values())
    raise ValueError(f"is not a time zone such as Europe/Paris, UTC+8 or UTC+05:30.{fix}")


def checked_zone(name: str) -> str:
    """`time_zone` as a validator of a field. Gives the usual spelling: `Europe/Paris` or `UTC+08:00`."""
    return str(time_zone(name))


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
