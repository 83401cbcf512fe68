"""JSON that keeps every digit of a number, for whatever may hold a tool's arguments or a caller's own data.

A whole number is an `int` of any size. Another number is a `float` if that prints as the same value, or else a
`Decimal`.
"""

import math
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

Json = dict[str, Any]


def number(text: str) -> float | Decimal:
    """Reads a number with a point or an exponent. It also serves as `parse_float` for the standard parser."""
    rounded = float(text)
    if repr(rounded) == text or not math.isfinite(rounded):
        return rounded
    try:
        exact = Decimal(text)
    except InvalidOperation:
        raise ValueError("a number's exponent is out of range") from None
    return rounded if Decimal(repr(rounded)) == exact else exact


_DECODER = msgspec.json.Decoder(float_hook=number)
_ENCODER = msgspec.json.Encoder(enc_hook=dict, decimal_format="number")
_SORTING_ENCODER = msgspec.json.Encoder(enc_hook=dict, decimal_format="number", order="sorted")


def loads(text: bytes | str) -> Any:
    """Raises ValueError."""
    return _DECODER.decode(text)


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    """Compact UTF-8. It also takes dataclasses, dates and any mapping."""
    return (_SORTING_ENCODER if sort_keys else _ENCODER).encode(value)


def spaced(value: Any, indent: int = 0) -> str:
    """For people and models to read: one line with a space after each separator, or else indented."""
    return msgspec.json.format(dumps(value), indent=indent).decode()


def is_number(value: Any) -> bool:
    """True and false are not numbers, though Python takes them for integers."""
    return type(value) in (int, float, Decimal)
