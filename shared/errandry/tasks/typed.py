"""The rules for a fact's type, choices and limits, and for `output_schema`. Each raises ValueError with the fix."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, ValidationError, ValidationInfo, ValidatorFunctionWrapHandler, WithJsonSchema
from pydantic_core import PydanticUseDefault

from errandry.formats import jsontext
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.formats.json_limits import json_diagnostic
from errandry.formats.patterns import pattern_diagnostic
from errandry.formats.string_formats import format_diagnostic

FactType = Literal["text", "integer", "number", "boolean", "date", "time"]
NUMERIC = ("integer", "number")
CHECKING = "checking"
"""The validation context of a task that is being checked, as opposed to one that was stored."""

_WANTED = {
    "text": "text. Put it in quotes",
    "integer": "a whole number. Change it, or the `type`",
    "number": "a number. Change it, or the `type`",
    "boolean": "true or false. Change it, or the `type`",
    "date": "a real date. Write it as YYYY-MM-DD",
    "time": "a time of day. Write it as HH:MM",
}
_FORMATS = {"date": "date", "time": "time-local"}
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_DESCRIBES_OBJECT = {"properties", "$ref", "allOf", "anyOf", "oneOf"}


def unless_stored(given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    """The first release stored unknown fields unread. In a stored task, a value that breaks a rule counts as absent."""
    try:
        return validate(given)
    except ValidationError:
        if info.context == CHECKING:
            raise
        raise PydanticUseDefault from None


def _exact(given: Any) -> Any:
    """YAML keeps 12.50 and long numbers as text, so that they lose no digit."""
    with suppress(ValueError, RecursionError):
        if (
            isinstance(given, str)
            and jsontext.is_number(number := jsontext.loads(given))
            and not json_diagnostic([number])
        ):
            return number
    return given


def _limit(given: Any) -> Any:
    if not jsontext.is_number(number := _exact(given)):
        raise ValueError(f"must be a number, not {quoted(given)}. Write digits and a decimal point only, as in 1200.5.")
    return number


Limit = Annotated[int | float | Decimal, PlainValidator(_limit), WithJsonSchema({"type": ["number", "string"]})]


def type_of(choices: Sequence[Any]) -> FactType:
    """The type of a fact that names none, by its choices."""
    if all(map(jsontext.is_number, choices)):
        return "integer" if all(type(choice) is int for choice in choices) else "number"
    return "boolean" if all(isinstance(choice, bool) for choice in choices) else "text"


def valid_choices(given: Sequence[Any], named: FactType | None) -> tuple[Any, ...]:
    if not given:
        raise ValueError("is empty, so no value could fit. List the choices, or remove the field.")
    kind = named or type_of(given)
    choices = tuple(map(_exact, given) if kind in NUMERIC else given)
    seen = set()
    for choice in choices:
        if choice is None or isinstance(choice, dict | list) or not str(choice).strip():
            raise ValueError("has an item that is blank, a list or an object. Write each choice as one plain value.")
        if not _has_type(choice, kind):
            raise ValueError(f"has {quoted(choice)}, which is not {_WANTED[kind]}.")
        if choice in seen:
            raise ValueError(f"has {quoted(choice)} twice. Remove one.")
        seen.add(choice)
    return choices


def _has_type(value: Any, kind: FactType) -> bool:
    if kind in NUMERIC:
        return jsontext.is_number(value) and (kind == "number" or type(value) is int)
    if kind == "boolean":
        return isinstance(value, bool)
    return isinstance(value, str) and not format_diagnostic(_FORMATS.get(kind, ""), value)


def valid_pattern(pattern: str, kind: FactType | None) -> str:
    if kind not in (None, "text"):
        raise ValueError(f"applies to text, and this fact's type is {kind}. Remove it, or change the type.")
    if diagnostic := pattern_diagnostic(pattern):
        raise ValueError(f"{diagnostic}.")
    return pattern


def require_numeric(kind: FactType | None) -> None:
    if kind not in (None, *NUMERIC):
        raise ValueError(f"applies to numbers, and this fact's type is {kind}. Remove it, or change the type.")


def valid_output_schema(given: dict[str, Any] | None) -> dict[str, Any] | None:
    """An empty schema counts as none."""
    if not given:
        return None
    # Imported here: most tasks have no schema, and every role loads tasks.
    from errandry.formats.schemas import schema_diagnostic

    if given.get("type", "object" if given.keys() & _DESCRIBES_OBJECT else None) != "object":
        raise ValueError("must describe an object. Write `type: object`, and list the fields under `properties`.")
    schema: dict[str, Any] = _with_numbers(given)
    if diagnostic := schema_diagnostic(schema):
        raise ValueError(f"is not a usable JSON Schema: {diagnostic}.")
    return schema


def _with_numbers(schema: Any) -> Any:
    """A copy in which the numbers that YAML kept as text are numbers."""
    from errandry.formats.schema_drafts import map_parts

    if not isinstance(schema, dict):
        return schema
    new = {key: map_parts(key, value, _with_numbers) for key, value in schema.items()}
    new |= {key: _exact(new[key]) for key in _BOUNDS if key in new}
    if isinstance(kind := new.get("type"), str) and kind not in _JSON_TYPES:
        fix = did_you_mean(kind, _JSON_TYPES) or f" Use one of: {', '.join(_JSON_TYPES)}."
        raise ValueError(f"has the type {quoted(kind)}, which JSON Schema does not know.{fix}")
    if kind in NUMERIC and "const" in new:
        new["const"] = _exact(new["const"])
    if kind in NUMERIC and isinstance(new.get("enum"), list):
        new["enum"] = list(map(_exact, new["enum"]))
    return new
