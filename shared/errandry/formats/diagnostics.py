"""What is wrong with a document that a person wrote, in words that say where it is and how to fix it."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from errandry.formats.json_limits import MAX_JSON_DEPTH, json_diagnostic

Place = tuple[str | int, ...]

MAX_LISTED = 50

_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "tuple": "a list",
    "list": "a list",
    "dict": "an object with named fields",
    "mapping": "an object with named fields",
    "model": "an object with named fields",
    "datetime": "a date and time, such as 2030-01-31T09:00:00Z",
}


@dataclass(frozen=True, slots=True)
class Diagnostic:
    place: Place
    text: str
    within: Place = ()
    """The steps from `place` to the very part that is at fault, which `text` names in its own words."""

    @property
    def path(self) -> Place:
        return (*self.place, *self.within)

    def moved(self, path: Place) -> "Diagnostic":
        return Diagnostic(path[: len(self.place)], self.text, path[len(self.place) :])

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{_bare(step)}" for step in self.place)
        where = "".join(steps).removeprefix(".")
        return f"{where}: {self.text}" if where else self.text


@dataclass(frozen=True, slots=True)
class UnknownField:
    """Stands for the value of a field whose name is not among those that are `known` in its place."""

    known: tuple[str, ...]

    def diagnostic(self, name: str) -> str:
        fix = did_you_mean(name, self.known) or " Remove it, or begin its name with x- to keep it as a note."
        return f"is not a known field.{fix}"


def quoted(value: Any) -> str:
    """A value as a message may show it: short, on one line, and with no control character."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=0.7)
    return f" Did you mean {quoted(by_folded[close[0]])}?" if close else ""


def listing(lines: Iterable[object]) -> str:
    """One diagnostic per line, up to `MAX_LISTED`."""
    texts = [str(line) for line in lines]
    more = [f"... and {len(texts) - MAX_LISTED} more."] if len(texts) > MAX_LISTED else []
    return "\n".join(texts[:MAX_LISTED] + more)


def validation_diagnostics(error: ValidationError, document: Any) -> list[Diagnostic]:
    """Rewords pydantic's errors, one for each place in `document`."""
    diagnostics: dict[Place, Diagnostic] = {}
    for details in error.errors():
        place = _place(details, document)
        diagnostics.setdefault(place, Diagnostic(place, _reworded(details)))
    # A field with several possible types fails once for each; the deepest failure is that of the type that was meant.
    parents = {place[:end] for place in diagnostics for end in range(1, len(place))}
    return [diagnostic for place, diagnostic in diagnostics.items() if place not in parents]


def storage_diagnostics(value: Any, place: Place = ()) -> list[Diagnostic]:
    """The first thing in `value` that cannot be stored, at its place."""
    if not (problem := json_diagnostic(value, MAX_JSON_DEPTH - len(place))):
        return []
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children if len(place) < MAX_JSON_DEPTH else ():
        if diagnostics := storage_diagnostics(child, (*place, key)):
            return diagnostics
    return [Diagnostic(place, f"{problem}. Remove that.")]


def _bare(key: str) -> str:
    return key if key.isprintable() and 0 < len(key) <= 60 else quoted(key)


def _place(details: ErrorDetails, value: Any) -> Place:
    """Keeps the steps that exist in the document: pydantic adds the names of union members among them."""
    place: list[str | int] = []
    for step, following in zip_longest(details["loc"], details["loc"][1:]):
        if isinstance(value, dict) and following in value and not isinstance(value.get(step), dict | list):
            continue  # A member may be named like one of its own fields, as a `prompt` node is.
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            place.append(step)
            value = value[step]
    if details["type"] == "missing" and place[-1:] != [details["loc"][-1]]:
        place.append(details["loc"][-1])
    return tuple(place)


def _reworded(details: ErrorDetails) -> str:
    kind, given, context = details["type"], details["input"], details.get("ctx", {})
    expected = _EXPECTED.get(kind.partition("_")[0])
    match kind:
        case "missing":
            name = str(details["loc"][-1])
            written = [key for key in given if isinstance(key, str)] if isinstance(given, dict) else []
            close = difflib.get_close_matches(name, written, n=1, cutoff=0.85)
            return "is missing. " + (f"Is {quoted(close[0])} a misspelling of it?" if close else "Add it.")
        case "extra_forbidden" if isinstance(given, UnknownField):
            return given.diagnostic(str(details["loc"][-1]))
        case "extra_forbidden":
            return "is not a known field. Remove it, or check its spelling."
        case "value_error":
            return str(context["error"])
        case "string_too_short" | "too_short" if context["min_length"] == 1:
            return "is empty. Fill it in."
        case "string_too_long":
            return f"is longer than {context['max_length']:,} characters. Shorten it."
        case "too_long":
            return f"has more than {context['max_length']:,} items. Remove some."
        case "literal_error":
            options = context["expected"].split("'")[1::2]
            return f"must be {context['expected']}, not {_described(given)}.{did_you_mean(str(given), options)}"
        case _ if expected and kind.endswith(("_type", "_parsing", "_from_float")):
            fix = " Put it in quotes." if expected == "text" and isinstance(given, int | float | Decimal) else ""
            return f"must be {expected}, not {_described(given)}.{fix}"
        case _:
            return details["msg"].replace("Input should", "must") + "."


def _described(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    if isinstance(value, str):
        return quoted(value)
    return "null" if value is None else str(value).lower()
