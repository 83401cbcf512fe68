"""`{name}` in a tree's texts. Every other brace is literal, and a value is never read as a template."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from errandry.tasks.trees.routes import TreeError

NAME = r"[^\W\d][\w-]*"
BUILT_IN = ("message", "user_name", "today")
MAX_CHARS = 2_000_000

_PLACE = re.compile(rf"\{{(\{{{NAME}\}})\}}|\{{({NAME})\}}")
# Braces around a name and more. JSON, code and counts such as {4} or {a, b} do not match.
_LOOKALIKE = re.compile(
    r"(?P<open>\{\{?)(?P<pad> *+)(?P<name>[$@]?(?!\d+ *\})\w[\w-]*+)"
    r"(?P<rest>[^{}\n,;:=]*+(?::[^\s{}]++ *+)?)\}\}?"
)


def variables_in(template: str) -> list[str]:
    return [place[2] for place in _PLACE.finditer(template) if place[2]]


def lookalikes(template: str, variables: Container[str], shown: bool) -> Iterator[str]:
    """Braces that seem to hold a variable, but that `fill` leaves as they are: `{order.id}`, `{{ name }}`.

    Unless the text is `shown` to a user it may hold code, so braces around unknown words alone are allowed.
    """
    for found in _LOOKALIKE.finditer(template):
        if _PLACE.search(found[0]):
            continue
        is_merge_field = found["open"] == "{{" and not found["pad"]
        is_path = found["rest"].startswith((".", "["))
        if found["name"] in variables or ((shown or is_path) and not is_merge_field):
            yield found[0]


def fill(template: str, values: Mapping[str, Any]) -> str:
    """`{{name}}` becomes `{name}`. A name with no value, such as a node on another branch, becomes empty."""
    _check_size([template], values)
    return _PLACE.sub(lambda place: place[1] or str(values.get(place[2], "")), template)


def literal(text: str) -> str:
    """Escapes `text`, so that `fill` returns it unchanged."""
    return re.sub(rf"\{{{NAME}\}}", r"{\g<0>}", text)


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    _check_size(strings(template), values)
    if isinstance(template, Mapping):
        return {key: fill_json(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    return fill(template, values) if isinstance(template, str) else template


def strings(value: Any) -> Iterator[str]:
    """Yields the strings in a JSON value, except its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings(item)


def _check_size(templates: Iterable[str], values: Mapping[str, Any]) -> None:
    """Checks the size before filling: a node that repeats its own answer doubles it on every round of a cycle."""
    if sum(len(str(values.get(name, ""))) for template in templates for name in variables_in(template)) > MAX_CHARS:
        raise TreeError(
            "walk_too_large", f"A text would pass {MAX_CHARS:,} characters once filled. Use shorter values."
        )
