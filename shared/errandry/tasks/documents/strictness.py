"""Compares a validated model with its source document, to find what validation changed or dropped."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, model_validator

from errandry.formats.diagnostics import Diagnostic, Place, UnknownField

OWN_PREFIX = "x-"
"""The prefix of custom fields, which Errandry ignores."""

_ESCAPES = {"\a": r"\a", "\b": r"\b", "\f": r"\f"}


def spellings(model: type[BaseModel]) -> dict[str, str]:
    """Maps each accepted name or alias to its field's name."""
    found: dict[str, str] = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        found |= dict.fromkeys(map(str, alias.choices if isinstance(alias, AliasChoices) else [alias]), name)
    return found


class ClosedModel(BaseModel):
    """Rejects unknown fields, except those that begin with `OWN_PREFIX`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Pydantic's error holds the field's value but not its model, so the value carries the known names.
        unknown = UnknownField(tuple(spellings(cls)))
        read = (key for key in given if not str(key).startswith(OWN_PREFIX))
        return {key: given[key] if key in unknown.known else unknown for key in read}


def pairs(parsed: Any, written: Any, place: Place = ()) -> Iterator[tuple[Place, Any, Any]]:
    """Yields the place, the parsed value and the written value of everything in a model."""
    yield place, parsed, written
    children: dict[Any, Any] = {}
    if isinstance(parsed, BaseModel) and isinstance(written, dict):
        names, unused = spellings(type(parsed)), parsed.model_extra or ()
        children = {key: getattr(parsed, names[key]) for key in written if key in names and key not in unused}
    elif isinstance(parsed, BaseModel):  # A bare value, as shorthand for an object with one field.
        yield from ((place, getattr(parsed, name), written) for name in parsed.model_fields_set)
    elif isinstance(parsed, Mapping) and isinstance(written, dict):
        children = {key: parsed[key] for key in written if key in parsed}
    elif isinstance(parsed, list | tuple) and isinstance(written, list):
        children = dict(enumerate(parsed))
    for key, child in children.items():
        yield from pairs(child, written[key], (*place, key))


def coercion_diagnostics(model: Any, document: Any, numerals: Mapping[Place, str]) -> Iterator[Diagnostic]:
    """Reports valid values that parsing has changed. `numerals` is `Document.numerals`."""
    for place, parsed, written in pairs(model, document):
        if isinstance(parsed, str) and place in numerals:
            yield Diagnostic(place, f"is a number, so {numerals[place]} would become {parsed}. Put it in quotes.")
        elif isinstance(written, bool) and type(parsed) is int:
            yield Diagnostic(place, f"must be a whole number, not {str(written).lower()}.")
        elif isinstance(parsed, datetime) and str(written).replace(".", "").isdigit():
            yield Diagnostic(place, "must be a date and time, such as 2030-01-31T09:00:00Z, not a number.")
        elif isinstance(written, str) and (escape := next((e for c, e in _ESCAPES.items() if c in written), None)):
            fix = "Write the backslash twice, or remove it."
            yield Diagnostic(place, f"holds {escape}, which in double quotes is a control character. {fix}")
