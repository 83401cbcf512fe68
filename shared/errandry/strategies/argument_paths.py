"""Reads and replaces the values inside a tool's nested arguments."""

from collections.abc import Iterator, Mapping
from typing import Any

ArgumentPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value inside another."""


def leaves(value: Any, place: ArgumentPath = ()) -> Iterator[tuple[ArgumentPath, Any]]:
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def at(value: Any, place: ArgumentPath) -> Any:
    """What `value` has at `place`, or None."""
    for key in place:
        if isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            value = value.get(key) if isinstance(value, Mapping) else None
    return value


def with_leaf(value: Any, place: ArgumentPath, leaf: Any) -> Any:
    """A copy of `value` that has `leaf` at `place`."""
    if not place:
        return leaf
    copy = value.copy()
    copy[place[0]] = with_leaf(value[place[0]], place[1:], leaf) if place[1:] else leaf
    return copy
