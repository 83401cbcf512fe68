"""Turns the `inputSchema` that a server publishes into a tool's parameters.

The operator cannot correct another's schema. So a keyword that cannot be applied is dropped, and left to the server.
"""

from collections.abc import Callable
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from errandry.formats.json_limits import MAX_JSON_DEPTH, json_diagnostic
from errandry.formats.jsontext import Json
from errandry.formats.schema_drafts import dialect_of, map_parts, upgraded
from errandry.formats.schemas import schema_diagnostic

_MAX_HOPS = 8
# A level of schemas takes up to two of JSON. The rest is room for a keyword's value, and for what holds the schema.
_VALUE_DEPTH = 4
_MAX_LEVELS = (MAX_JSON_DEPTH - 2 * _VALUE_DEPTH) // 2
_ALTERNATIVES = ("allOf", "anyOf", "oneOf", "then", "else")
# The second keyword applies to whatever the first does not cover.
_REMAINDERS = {
    "prefixItems": "items",
    "patternProperties": "additionalProperties",
    "properties": "additionalProperties",
}


def parameters_of(published: Any) -> Json:
    """Raises ValueError if the names of the arguments cannot be known."""
    schema = dict(published) if isinstance(published, dict) else {}
    try:
        dialect = dialect_of(schema)
    except ValueError:
        del schema["$schema"]
        dialect = dialect_of(schema)
    schema = dict(upgraded(_inlined(schema), dialect))
    if "object" in str(schema.get("type") or "object").lower():
        schema["type"] = "object"
    if json_diagnostic(schema, MAX_JSON_DEPTH - 1) or schema_diagnostic(schema):
        draft = {key: schema[key] for key in ("$schema",) if key in schema}
        sound = _pruned(schema, lambda keyword, value: _can_apply(draft, keyword, value))
        # References come second, since one may point at what has just been dropped.
        return dict(_pruned(sound, lambda keyword, value: keyword != "$ref" or _target(sound, value) is not None))
    return schema


def argument_names(parameters: Json) -> set[str]:
    """Those of the top level, and of its alternatives."""
    names: set[str] = set()
    seen, waiting = set(), [parameters]
    while waiting:
        if isinstance(part := waiting.pop(), dict) and id(part) not in seen:
            seen.add(id(part))
            names.update(part["properties"] if isinstance(part.get("properties"), dict) else ())
            waiting.append(_target(parameters, part.get("$ref")))
            for keyword in _ALTERNATIVES:
                map_parts(keyword, part.get(keyword), waiting.append)
    return names


def _inlined(schema: Json) -> Json:
    """Replaces a reference at the top by its target, since rules and strategies look for the arguments there."""
    inlined = dict(schema)
    for _ in range(_MAX_HOPS):
        if "$ref" not in inlined or inlined.get("properties"):
            break
        if not isinstance(target := _target(schema, inlined.pop("$ref")), dict):
            raise ValueError(
                "its inputSchema is a $ref to something that it lacks. Ask the server's author to add that."
            )
        inlined = target | {keyword: value for keyword, value in inlined.items() if value or keyword not in target}
    return inlined


def _target(root: Json, reference: Any) -> Any:
    """The schema that `reference` points at, or None."""
    if not isinstance(reference, str):
        return None
    try:
        found = Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (Unresolvable, ValueError, TypeError, AttributeError):
        return None
    return found if isinstance(found, dict | bool) else None


def _can_apply(draft: Json, keyword: str, value: Any) -> bool:
    # The library cannot match patterns in time for `unevaluatedProperties`, and an `$id` would move references.
    if keyword in ("unevaluatedProperties", "$id", "id"):
        return False
    alone = {keyword: map_parts(keyword, value, lambda _: {})}
    return not json_diagnostic(alone, _VALUE_DEPTH) and (keyword == "$ref" or not schema_diagnostic(draft | alone))


def _pruned(schema: Any, keeps: Callable[[str, Any], bool], level: int = 0) -> Any:
    if not isinstance(schema, dict) or level > _MAX_LEVELS:
        return schema if isinstance(schema, bool) else {}
    kept = {
        keyword: map_parts(keyword, value, lambda part: _pruned(part, keeps, level + 1))
        for keyword, value in schema.items()
        if keeps(keyword, value)
    }
    changed = {keyword for keyword, value in schema.items() if value and kept.get(keyword) != value}
    # A schema that has lost a keyword fits more values, which must not make its parent refuse any.
    for keyword in changed:
        if keyword in ("not", "if"):
            kept.pop(keyword, None)
        elif keyword == "oneOf" and keyword in kept:
            kept.setdefault("anyOf", kept.pop(keyword))
        elif keyword in _REMAINDERS and keyword not in kept:
            kept.pop(_REMAINDERS[keyword], None)
    return kept
