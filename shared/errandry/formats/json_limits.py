"""The limits that a parsed JSON value must keep to be stored."""

from decimal import Decimal
from typing import Any

from errandry.formats.text import storable

MAX_JSON_DEPTH = 32
MAX_DIGITS = 400
"""On either side of the point. Postgres writes a float out in full, and the largest has 309."""

_TOO_LARGE = 10**MAX_DIGITS
_TOO_MANY_DIGITS = f"holds a number of more than {MAX_DIGITS} digits"


def json_diagnostic(value: Any, depth: int = MAX_JSON_DEPTH) -> str | None:
    """Says why a parsed JSON value cannot be stored, or returns None if it can."""
    if isinstance(value, str):
        return None if storable(value) == value else "holds a NUL character or a lone surrogate"
    if isinstance(value, float):
        return None if value - value == 0 else "holds a number that is not finite"
    if isinstance(value, int):
        return None if abs(value) < _TOO_LARGE else _TOO_MANY_DIGITS
    if isinstance(value, Decimal):
        fits = value.is_finite() and value.adjusted() < MAX_DIGITS and int(value.as_tuple().exponent) >= -MAX_DIGITS
        return None if fits else _TOO_MANY_DIGITS
    if not isinstance(value, dict | list | tuple):
        return None
    if depth == 0:
        return f"is nested more than {MAX_JSON_DEPTH} levels deep"
    children = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (json_diagnostic(child, depth - 1) for child in children)), None)


def count_values(value: Any, most: int) -> int:
    """The values in a parsed JSON value, itself included. It stops counting once they are more than `most`."""
    values = [value]
    for each in values:
        values += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
        if len(values) > most:
            break
    return len(values)
