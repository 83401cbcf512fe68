"""Reads the forms of older drafts of JSON Schema, and of OpenAPI 3.0, which schemas use whatever draft they declare."""

from collections.abc import Callable, Mapping
from typing import Any

from jsonschema import Draft3Validator, Draft4Validator, Draft202012Validator, validators

from errandry.formats.jsontext import Json

_PARTS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "components"),
)
# OpenAPI keeps its definitions under components.schemas.
_NAMED_PARTS = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
    "schemas",
)
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf", "const")


def dialect_of(schema: Json) -> Any:
    """The library's validator class for the draft that `schema` declares. Raises ValueError."""
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema is not text")
    return validators.validator_for(schema, default=Draft202012Validator)


def map_parts(keyword: str, value: Any, change: Callable[[Any], Any]) -> Any:
    """A keyword's value, with `change` applied to each schema directly in it."""
    if keyword in _NAMED_PARTS and isinstance(value, dict):
        # A list under `dependencies` holds names.
        is_mixed = keyword == "dependencies"
        return {name: part if is_mixed and isinstance(part, list) else change(part) for name, part in value.items()}
    if keyword in _PARTS:
        return [change(part) for part in value] if isinstance(value, list) else change(value)
    return value


def required_names(schema: Mapping[str, Any]) -> list[str]:
    """The properties that an object must have. Draft 3 has `required: true` on the property itself."""
    listed = schema["required"] if isinstance(schema.get("required"), list) else []
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    marked = (name for name, part in properties.items() if isinstance(part, dict) and part.get("required") is True)
    return listed + [name for name in marked if name not in listed]


def upgraded(schema: Any, dialect: Any) -> Any:
    """A copy that says the same in the keywords of `dialect`."""
    if not isinstance(schema, dict):
        return schema
    new = {key: map_parts(key, value, lambda part: upgraded(part, dialect)) for key, value in schema.items()}
    if dialect is not Draft3Validator:
        _list_required(new, schema)
    if dialect not in (Draft3Validator, Draft4Validator):
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(new.get(flag), bool) and new.pop(flag) and bound in new:
                new[flag] = new.pop(bound)
    if dialect is Draft202012Validator and isinstance(new.get("items"), list):
        if first := new.pop("items"):
            new["prefixItems"] = first
        if "additionalItems" in new:
            new["items"] = new.pop("additionalItems")
    if new.get("nullable") is True:
        _allow_null(new)
    return new


def _list_required(new: Json, old: Json) -> None:
    if isinstance(new.get("required"), bool):
        del new["required"]
    # Any other value is left for the check of the schema to report.
    if isinstance(new.get("required") or [], list) and (names := required_names(old)):
        new["required"] = names


def _allow_null(schema: Json) -> None:
    del schema["nullable"]
    kinds = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type")
    if isinstance(kinds, list) and "null" not in kinds:
        schema["type"] = [*kinds, "null"]
    if isinstance(choices := schema.get("enum"), list) and None not in choices:
        schema["enum"] = [*choices, None]
    if combined := {keyword: schema.pop(keyword) for keyword in _COMBINING if keyword in schema}:
        schema["anyOf"] = [combined, {"type": "null"}]
