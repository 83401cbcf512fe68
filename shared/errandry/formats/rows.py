"""Reads what another process wrote. A later release may have added fields, which are left out."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def from_row(kind: Callable[..., T], row: Mapping[str, Any], /, *first: Any) -> T:
    """Calls a dataclass or a function with `first`, and with those fields of the row that it takes."""
    known = _parameters(kind)
    return kind(*first, **(row if row.keys() <= known else {name: row[name] for name in row.keys() & known}))


@cache
def _parameters(kind: Callable[..., object]) -> frozenset[str]:
    return frozenset(inspect.signature(kind).parameters)
