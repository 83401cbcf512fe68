"""Checks a tool's arguments against its JSON Schema. No `$ref` is ever fetched, and a check has a time limit."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import jsonschema
import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from errandry.formats import budgets, jsontext, patterns
from errandry.formats.json_limits import json_diagnostic
from errandry.formats.schema_drafts import dialect_of, upgraded
from errandry.formats.string_formats import format_diagnostic

CHECK_SECONDS = 0.25
MAX_REPEATS = 100_000
_MESSAGE_CHARS = 300
_SUBSCHEMA_SECONDS = 0.0003
_BOUNDED = "bounded+"
_DIALECTS = (
    jsonschema.Draft3Validator,
    jsonschema.Draft4Validator,
    jsonschema.Draft6Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft201909Validator,
    Draft202012Validator,
)


@budgets.budgeted
def argument_diagnostic(schema: Mapping[str, Any], arguments: Any) -> str | None:
    """Says what is wrong with `arguments`, or returns None if they are a storable object that fits `schema`."""
    if not isinstance(arguments, dict):
        return "the arguments must be a JSON object"
    budgets.expect_walk(arguments)
    if diagnostic := json_diagnostic(arguments):
        return f"the arguments object {diagnostic}"
    validator = _validator(jsontext.spaced(schema))
    if isinstance(validator, str):
        return f"the tool's schema is at fault: {validator}"
    budgets.start(CHECK_SECONDS)
    try:
        error = best_match(validator.iter_errors(arguments))
    except (TimeoutError, RecursionError):
        return "checking the arguments against the tool's schema takes too long; shorten them or simplify the schema"
    except Exception as failure:  # A $ref can point where no check of the schema looks; anything may be raised there.
        return f"the tool's schema cannot be applied: {_brief(str(failure))}"
    return _describe(error) if error else None


@budgets.budgeted
def schema_diagnostic(schema: Any) -> str | None:
    """Says why `schema` cannot check arguments, or returns None if it can."""
    if not isinstance(schema, Mapping):
        return "a schema must be a JSON object"
    budgets.expect_walk(schema)
    if diagnostic := json_diagnostic(dict(schema)):
        return f"the schema {diagnostic}"
    validator = _validator(jsontext.spaced(schema))
    return validator if isinstance(validator, str) else None


def same_json(one: Any, other: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, but is not true."""
    return _hashable(one) == _hashable(other)


@lru_cache(maxsize=512)
def _validator(source: str) -> Validator | str:
    subschemas = source.count(":") / 3 + source.count("true") + source.count("false")
    budgets.expect(_SUBSCHEMA_SECONDS * (subschemas + source.count(",") / 30))  # A value in a list costs far less.
    schema = jsontext.loads(source)
    try:
        dialect = dialect_of(schema)
    except ValueError:
        return "$schema must be a URL"
    schema = upgraded(schema, dialect)
    try:
        # Formats are left out here because Python's own `re` would refuse patterns such as \p{L}.
        dialect.check_schema(schema, format_checker=None)
    except SchemaError as error:
        return _describe(error)
    # The library matches the patterns again for this keyword, outside the time limit.
    if '"unevaluatedProperties":' in source and '"patternProperties":' in source:
        return "unevaluatedProperties cannot be used with patternProperties; use additionalProperties"
    root = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
    budgets.start(math.inf)  # Only a trial ends here.
    try:
        _follow(root, Registry().resolver_with_root(root))
    except Unresolvable as error:
        return f"$ref {_brief(repr(error.ref))} is not in this schema, and none is fetched; put it under $defs"
    except (OverflowError, RecursionError):
        return "a pattern has counts too large, or groups too deep, to compile; simplify it"
    except regex.error as error:
        return f"a pattern is not a regular expression: {error}"
    except (ValueError, TypeError, AttributeError) as error:
        return f"a $ref or an $id is malformed: {_brief(str(error))}"
    bounded = _bounded_dialects()[dialect]
    validator: Validator = bounded(_renamed(schema, lambda uri: _BOUNDED + uri), registry=Registry())
    return validator


def _follow(resource: Any, resolver: Any) -> None:
    """Resolves every reference and compiles every pattern, so that a bad one shows before a call depends on it."""
    if isinstance(schema := resource.contents, dict):
        if "$ref" in schema and not isinstance(resolver.lookup(str(schema["$ref"])).contents, dict | bool):
            raise ValueError(f"{schema['$ref']!r} points at something that is not a schema")
        for written in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
            budgets.check()
            pattern = patterns.from_ecmascript(written)
            if patterns.unrolled(pattern) > MAX_REPEATS:
                raise OverflowError
            patterns.compiled(pattern)
    for child in resource.subresources():
        _follow(child, resolver.in_subresource(child))


@cache
def _bounded_dialects() -> dict[Any, Any]:
    """Each of the library's validator classes, and its copy with a time limit.

    The library picks a new class for any part of a schema that has a `$schema`. So each copy is registered under a URI
    of its own, and schemas are rewritten to name that. Other users of the library in this process are not affected.
    """
    return {dialect: _register_bounded(dialect) for dialect in _DIALECTS}


def _register_bounded(dialect: Any) -> Any:
    def timed(check: Any) -> Any:
        def run(*arguments: Any) -> Any:
            budgets.check()
            return check(*arguments)

        return run

    def as_written(check: Any) -> Any:
        """The value of `const` or `enum` is data, so a `$schema` in it gets its own URI back."""
        return lambda validator, value, *rest: check(
            validator, _renamed(value, lambda uri: uri.removeprefix(_BOUNDED)), *rest
        )

    keywords = {
        **{
            name: as_written(check) if name in ("const", "enum") else check
            for name, check in dialect.VALIDATORS.items()
        },
        "additionalProperties": _additional_properties,
        "format": _format,
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "uniqueItems": _unique,
    }
    bounded = validators.extend(dialect, {name: timed(check) for name, check in keywords.items()})  # type: ignore[no-untyped-call]
    uri = _BOUNDED + dialect.ID_OF(dialect.META_SCHEMA)
    bounded.META_SCHEMA = {"id": uri, "$id": uri}  # Drafts 3 and 4 read the first.
    return validators.validates(uri)(bounded)


def _renamed(value: Any, rename: Callable[[str], str]) -> Any:
    """A copy with every `$schema` renamed, wherever it stands: a `$ref` can make a schema of any part."""
    if isinstance(value, list):
        return [_renamed(item, rename) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: rename(item) if key == "$schema" and isinstance(item, str) else _renamed(item, rename)
        for key, item in value.items()
    }


def _matches(pattern: str, text: str) -> bool:
    return patterns.matches(patterns.compiled(patterns.from_ecmascript(pattern)), text)


def _format(validator: Validator, name: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and (diagnostic := format_diagnostic(name, instance)):
        yield ValidationError(diagnostic)


def _multiple_of(validator: Validator, step: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Replaces jsonschema's check, which divides floats and so finds that 19.99 is not a multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield ValidationError(f"{instance} is not a multiple of {step}")


def _pattern(validator: Validator, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, parts: dict[str, Any], instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, dict):
        for pattern, part in parts.items():
            for name in instance:
                if _matches(pattern, name):
                    yield from Draft202012Validator.VALIDATORS["properties"](validator, {name: part}, instance, schema)


def _additional_properties(validator: Any, part: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Matches the patterns under the time limit first, so that jsonschema's check has none to run."""
    if isinstance(instance, dict):
        written = schema.get("patternProperties", ())
        matched = {name: True for name in instance if any(_matches(pattern, name) for pattern in written)}
        named = {"properties": {**matched, **schema.get("properties", {})}}
        yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, part, instance, named)


def _unique(validator: Validator, unique: bool, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Replaces jsonschema's check, which compares every pair of objects."""
    if unique and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has the same item twice")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _describe(error: ValidationError | SchemaError) -> str:
    place = ".".join(map(str, error.absolute_path))
    message = error.message.replace(f"'$schema': '{_BOUNDED}", "'$schema': '")
    return _brief(f"{place}: {message}" if place else message)


def _brief(text: str) -> str:
    """Cuts the middle, which is where a long value is quoted."""
    half = _MESSAGE_CHARS // 2
    return text if len(text) <= _MESSAGE_CHARS else f"{text[:half]}…{text[-half:]}"
