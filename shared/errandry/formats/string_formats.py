"""The values of JSON Schema's `format` that are checked. Any other format is only a hint to the model.

The checks refuse what no tool could read, such as "next Friday". Those of the JSON Schema libraries also refuse what
tools do read, such as a time with no offset or an address with an accent.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time
from ipaddress import IPv4Address, IPv6Address
from uuid import UUID

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
_HOST = r"[^\s.@/:,;<>]++(\.[^\s.@/:,;<>]++)*+"
_AMOUNT = r"\d++([.,]\d++)?"


@dataclass(frozen=True, slots=True)
class _Format:
    wanted: str
    shape: str
    parse: Callable[[str], object] = str

    def fits(self, text: str) -> bool:
        try:
            return bool(re.fullmatch(self.shape, text, re.IGNORECASE)) and self.parse(text.upper()) is not None
        except ValueError:
            return False


_EMAIL = _Format("one e-mail address, and nothing else", rf'("[^"]++"|[^\s@,;:<>"]++)@{_HOST}')
_URI = _Format("a whole address, with its scheme and no spaces", r"[a-z][a-z0-9+.-]*+:\S+")
_HOSTNAME = _Format("a host's name, and nothing else", rf"{_HOST}\.?")
# They describe the form and give no example, which a model would copy.
_FORMATS = {
    "date": _Format("a real date as YYYY-MM-DD", _DATE, date.fromisoformat),
    "time": _Format("a time as HH:MM:SS, and then its offset from UTC", _TIME, time.fromisoformat),
    "time-local": _Format("a time of day as HH:MM, on the 24-hour clock", r"\d\d:\d\d(:\d\d)?", time.fromisoformat),
    "date-time": _Format(
        "a real date and time as YYYY-MM-DDTHH:MM:SS, and then its offset from UTC",
        f"{_DATE}[T ]{_TIME}",
        datetime.fromisoformat,
    ),
    "duration": _Format(
        "an ISO 8601 duration, as PnDTnHnMnS", rf"[+-]?P(?=.)({_AMOUNT}[YMWD]){{0,4}}(T({_AMOUNT}[HMS]){{1,3}})?"
    ),
    "email": _EMAIL,
    "idn-email": _EMAIL,
    "uri": _URI,
    "iri": _URI,
    "url": _URI,
    "hostname": _HOSTNAME,
    "idn-hostname": _HOSTNAME,
    "uuid": _Format("a UUID", "[0-9a-f-]+", UUID),
    "ipv4": _Format("an IPv4 address", ".+", IPv4Address),
    "ipv6": _Format("an IPv6 address", ".+", IPv6Address),
}


def format_diagnostic(name: str, text: str) -> str | None:
    known = _FORMATS.get(name)
    return f"{text!r} is not in the format {name!r}; write {known.wanted}" if known and not known.fits(text) else None
