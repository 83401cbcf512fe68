"""The types of a JSON Schema, without its limits."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from errandry.formats import jsontext

_KEPT = ("type", "title", "description", "required", "$ref", "$id", "$anchor", "$schema")
_NAMED_PARTS = ("properties", "$defs", "definitions")
_PARTS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_TYPES = {bool: "boolean", int: "integer", float: "number", Decimal: "number", str: "string", list: "array"}


def unconstrained(schema: Any) -> Any:
    """Keeps only a schema's names and types. A model that is given a limit alters the user's value to fit it."""
    if isinstance(schema, list):
        return [unconstrained(part) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    loose = {key: schema[key] for key in _KEPT if key in schema}
    loose |= {"anyOf" if key == "oneOf" else key: unconstrained(schema[key]) for key in _PARTS if key in schema}
    for key in (key for key in _NAMED_PARTS if key in schema):
        loose[key] = {name: unconstrained(part) for name, part in schema[key].items()}
    hints = [f"Format: {schema['format']}."] if "format" in schema else []
    if choices := _choices(schema):
        loose.setdefault("type", own_types(schema))
        hints.append(f"Known values: {jsontext.spaced(choices)}. If the user named another, write theirs.")
    if hints:
        loose["description"] = " ".join([loose.get("description", ""), *hints]).strip()
    return loose


def own_types(schema: Mapping[str, Any]) -> list[str]:
    """The types in a schema's `type`, `enum` or `const`. References and alternatives are not followed."""
    named = schema.get("type") or [type_of(choice) for choice in _choices(schema)]
    return [named] if isinstance(named, str) else list(dict.fromkeys(named))


def _choices(schema: Mapping[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def type_of(value: Any) -> str:
    return "null" if value is None else _TYPES.get(type(value), "object")
