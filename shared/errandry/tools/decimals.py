"""Finds and replaces `Decimal` arguments: numbers that a float would round, and that libraries mishandle."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any


def replace_decimals(value: Any, replacement: Callable[[Decimal], Any]) -> Any:
    if isinstance(value, Mapping):
        return {name: replace_decimals(item, replacement) for name, item in value.items()}
    if isinstance(value, list):
        return [replace_decimals(item, replacement) for item in value]
    return replacement(value) if isinstance(value, Decimal) else value


def has_decimals(value: Any) -> bool:
    return bool(replace_decimals(value, str) != value)
