"""Gives a model's arguments the types that a tool's schema asks for, where a value can mean only one thing.

This looks at types and choices alone. It proposes a reading, and the full check of the schema then decides.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from errandry.formats.jsontext import MAYBE_THOUSANDS
from errandry.formats.schema_drafts import required_names
from errandry.formats.schemas import same_json
from errandry.replies.literals import Numeral, plain, read_literal

MAX_STEPS = 50_000
"""The work that one call may take, in parts of a schema visited. References can make a small schema endless."""


_WHOLE = re.compile(r"(-?\d+)\.0+")
_TYPES = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}


def coerce(schema: Mapping[str, Any], written: dict[str, Any]) -> Any:
    """`written` comes from `read_object`. A value whose type the schema admits is kept as it is."""
    root = dict(schema)
    # The last two come from a malformed schema, which the full check reports.
    with suppress(TimeoutError, RecursionError, Unresolvable, ValueError, TypeError, AttributeError):
        return _Coercion(root).value(root, written)
    return plain(written)


class _Coercion:
    def __init__(self, root: dict[str, Any]) -> None:
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
        self._steps = 0

    def value(self, schema: Any, value: Any) -> Any:
        if not self._admits(schema, value) and self._admits(schema, other := self._other_reading(value)):
            value = other
        if isinstance(value, list):
            return [self.value(self._part(schema, value, index), item) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return plain(value)
        parts = {key: self._part(schema, value, key) for key in value}
        # A null that cannot be sent says "not given". If the argument is required, the full check says so.
        given = [key for key, item in value.items() if item is not None or self._admits(parts[key], None)]
        return {key: self.value(parts[key], value[key]) for key in given}

    def _admits(self, schema: Any, value: Any) -> bool:
        """Whether the type and the choices allow `value`, whatever it holds."""
        if not isinstance(schema, dict):
            return schema is not False
        if value is None and schema.get("nullable"):
            return True
        every, unions = self._branches(schema)
        return (
            _has_type(schema.get("type"), value)
            and _is_choice(schema, value)
            and all(self._admits(branch, value) for branch in every)
            and all(any(self._admits(branch, value) for branch in union) for union in unions)
        )

    def _part(self, schema: Any, whole: Any, key: str | int) -> Any:
        """The schema of `whole[key]`, from every branch that `whole` may belong to."""
        if not isinstance(schema, dict):
            return schema
        every, unions = self._branches(schema)
        parts = [_own_part(schema, key), *(self._part(branch, whole, key) for branch in every)]
        for union in unions:
            if possible := [branch for branch in union if self._may_hold(branch, whole)]:
                parts.append({"anyOf": [self._part(branch, whole, key) for branch in possible]})
        return {"allOf": parts}

    def _may_hold(self, schema: Any, whole: Any) -> bool:
        """Tells a union's objects apart by what they require, and by a member such as `"kind": "card"`."""
        if not self._admits(schema, whole):
            return False
        if not isinstance(schema, dict) or not isinstance(whole, dict):
            return True
        required = required_names(schema)
        self._spend(len(required))
        for key in required:
            if key not in whole:
                return False
            part, member = _own_part(schema, key), whole[key]
            if not (_is_choice(part, member) or _is_choice(part, self._other_reading(member))):
                return False
        return all(self._may_hold(branch, whole) for branch in self._branches(schema)[0])

    def _branches(self, schema: dict[str, Any]) -> tuple[list[Any], list[list[Any]]]:
        """The schemas that all apply, and the lists of which one applies."""
        self._spend(1 + len(schema.get("enum", ())) // 10)
        referred = [self._resolver.lookup(schema["$ref"]).contents] if "$ref" in schema else []
        return [*referred, *schema.get("allOf", ())], [schema[word] for word in ("anyOf", "oneOf") if word in schema]

    def _other_reading(self, value: Any) -> Any:
        self._spend(len(value) // 10 if isinstance(value, str) else 0)
        return _other_reading(value)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TimeoutError


def _other_reading(value: Any) -> Any:
    """A number as a string, or what a string spells out. Otherwise the value itself."""
    if isinstance(value, Numeral):
        return str(value)
    if not isinstance(value, str) or MAYBE_THOUSANDS.fullmatch(value):
        return value
    text = value.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        spelt = read_literal(whole[1] if (whole := _WHOLE.fullmatch(text)) else text)
    except ValueError:
        return value
    return value if type(spelt) is str else spelt


def _own_part(schema: dict[str, Any], key: str | int) -> Any:
    if isinstance(key, str):
        rest = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        return schema.get("properties", {}).get(key, rest)
    first, rest = schema.get("prefixItems", ()), schema.get("items", True)
    if isinstance(rest, list):
        first, rest = rest, schema.get("additionalItems", True)
    return first[key] if key < len(first) else rest


def _has_type(types: Any, value: Any) -> bool:
    if types is None:
        return True
    names = types if isinstance(types, list) else [types]
    if not isinstance(value, Numeral):
        return _TYPES[type(value)] in names
    number = Decimal(plain(value))
    return "number" in names or ("integer" in names and number == number.to_integral_value())


def _is_choice(schema: Any, value: Any) -> bool:
    if not isinstance(schema, dict) or isinstance(value, dict | list):
        return True
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    return choices is None or any(same_json(choice, plain(value)) for choice in choices)
