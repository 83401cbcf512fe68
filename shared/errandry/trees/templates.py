"""`{name}` in a tree's texts. Every other brace is literal, and a value is never read as a template."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from errandry.trees.routes import TreeError

NAME = r"[^\W\d][\w-]*"
BUILT_IN = ("message", "user_name", "today")
MAX_CHARS = 2_000_000

_PLACE = re.compile(rf"\{{(\{{{NAME}\}})\}}|\{{({NAME})\}}")


def variables_in(template: str) -> list[str]:
    return [place[2] for place in _PLACE.finditer(template) if place[2]]


def fill(template: str, values: Mapping[str, Any]) -> str:
    """`{{name}}` gives `{name}` itself. A name with no value, such as a node on another branch, gives nothing."""
    _check_size([template], values)
    return _PLACE.sub(lambda place: place[1] or str(values.get(place[2], "")), template)


def literal(text: str) -> str:
    """The template that gives `text`."""
    return re.sub(rf"\{{{NAME}\}}", r"{\g<0>}", text)


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    _check_size(strings(template), values)
    if isinstance(template, Mapping):
        return {key: fill_json(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    return fill(template, values) if isinstance(template, str) else template


def strings(value: Any) -> Iterator[str]:
    """The strings in a JSON value, keys aside."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings(item)


def _check_size(templates: Iterable[str], values: Mapping[str, Any]) -> None:
    """Before anything is built: a node that repeats its own answer doubles it on every round of a cycle."""
    if sum(len(str(values.get(name, ""))) for template in templates for name in variables_in(template)) > MAX_CHARS:
        raise TreeError(
            "walk_too_large", f"A text would pass {MAX_CHARS:,} characters once filled. Use shorter values."
        )
