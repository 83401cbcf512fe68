"""A workbook's cell as text: what the sheet shows, but rounded only on request, and with dates in ISO order.

No maintained Python library applies Excel's number formats, and one that did would round and write `3/2/26`.
"""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from errandry.formats.text import storable, with_surrogates_joined

EXCEL_DIGITS = 15
"""A spreadsheet shows this many significant digits. The rest of a float is noise, as in 0.1 + 0.2."""

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|.', re.DOTALL)
_UP_TO = re.compile(r"\[<(=?)(\d{1,20})]")
_DIGITS = ("0", "#", "?")


def cell_text(value: Any, number_format: str, *, rounded: bool = False) -> str:
    match value:
        case bool():
            return str(value).upper()
        case int() | float():
            number = Decimal(value if isinstance(value, int) else f"{value:.{EXCEL_DIGITS}g}")
            return _number(number, number_format, rounded)
        case datetime():
            has_time = value.time() != time() or "h" in _TOKEN.findall(number_format.lower())
            return f"{value.date()} {cell_text(value.time(), '')}" if has_time else str(value.date())
        case time():
            return value.isoformat("milliseconds" if value.microsecond else "seconds" if value.second else "minutes")
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    text = with_surrogates_joined(_ESCAPE.sub(lambda found: chr(int(found[1], 16)), str(value)))
    return storable(re.sub(r"\r+\n?", "\n", text))


def _number(value: Decimal, number_format: str, rounded: bool) -> str:
    """Keeps a format's zeros, units and punctuation, as in `00123`, `12.50 €` and `555-0100`."""
    tokens = _section(abs(value), number_format)
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    # Exponents, fractions and counting in thousands only abbreviate the number.
    if not places or {"E", "e", "/"} & {*tokens} or re.search(r"[0#],(?![0#?])", "".join(tokens)):
        return f"{value:f}"
    point = tokens.index(".") if "." in tokens else places[-1] + 1
    if rounded:
        kept = sum(place > point for place in places) + 2 * tokens.count("%")
        value = value.scaleb(kept).to_integral_value(ROUND_HALF_UP).scaleb(-kept)
    whole, _, decimals = f"{abs(value).scaleb(2 * tokens.count('%')):f}".partition(".")
    decimals = decimals.rstrip("0").ljust(tokens[point:].count("0"), "0")
    shown = f".{decimals}" if decimals else ""
    for index in reversed(range(point)):
        if tokens[index] not in _DIGITS:
            shown = _literal(tokens[index]) + shown
        else:
            digits, whole = (whole, "") if index == places[0] else (whole[-1:], whole[:-1])
            shown = (digits or ("0" if tokens[index] == "0" else "")) + shown
    if point < places[0]:
        return f"{value:f}"
    return ("-" if value < 0 else "") + (shown + "".join(map(_literal, tokens[max(point, places[-1] + 1) :]))).strip()


def _section(size: Decimal, number_format: str) -> list[str]:
    """The tokens of the first section that applies. Excel's format for phone numbers has one for short numbers."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    for section in sections:
        limit = _UP_TO.search("".join(section))
        if not limit or size < int(limit[2]) or (limit[1] and size == int(limit[2])):
            return section
    return []


def _literal(token: str) -> str:
    if token.startswith("["):  # A colour, a condition, or a currency such as [$€-407].
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if token.startswith(("_", "*", ",")):  # Padding, and the separator of thousands.
        return ""
    return token[1:-1] if token.startswith('"') else token[-1]
