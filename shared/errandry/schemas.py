"""Checks a tool's arguments against its JSON Schema. No `$ref` is ever fetched, and a check has a time limit."""

import json
import time
from collections.abc import Hashable, Iterator, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from errandry import patterns
from errandry.text import json_fault

CHECK_SECONDS = 0.25
MAX_REPEATS = 100_000
_MESSAGE_CHARS = 300

_deadline: ContextVar[float] = ContextVar("deadline")


def argument_fault(schema: Mapping[str, Any], arguments: Any) -> str | None:
    """Says what is wrong with `arguments`, or returns None if they are a storable object that fits `schema`."""
    if not isinstance(arguments, dict):
        return "the arguments must be a JSON object"
    if fault := json_fault(arguments):
        return f"the arguments object {fault}"
    validator = _validator(json.dumps(dict(schema)))
    if isinstance(validator, str):
        return f"the tool's schema is at fault: {validator}"
    _deadline.set(time.thread_time() + CHECK_SECONDS)
    try:
        error = best_match(validator.iter_errors(arguments))
    except (TimeoutError, RecursionError):
        return "checking the arguments against the tool's schema takes too long; shorten them or simplify the schema"
    except Exception as failure:  # A $ref can point where no check of the schema looks; anything may be raised there.
        return f"the tool's schema cannot be applied: {_brief(str(failure))}"
    return _describe(error) if error else None


def schema_fault(schema: Any) -> str | None:
    """Says why `schema` cannot check arguments, or returns None if it can."""
    if not isinstance(schema, Mapping):
        return "a schema must be a JSON object"
    if fault := json_fault(dict(schema)):
        return f"the schema {fault}"
    validator = _validator(json.dumps(dict(schema)))
    return validator if isinstance(validator, str) else None


@lru_cache(maxsize=512)
def _validator(source: str) -> Validator | str:
    schema = json.loads(source)
    try:
        dialect: Any = validators.validator_for(schema, default=Draft202012Validator)
    except (ValueError, TypeError, AttributeError):
        return "$schema must be a URL"
    try:
        # Formats are left out here because Python's own `re` would refuse patterns such as \p{L}.
        dialect.check_schema(schema, format_checker=None)
    except SchemaError as error:
        return _describe(error)
    # The library matches the patterns anew for this keyword, where no time limit can reach.
    if '"unevaluatedProperties":' in source and '"patternProperties":' in source:
        return "unevaluatedProperties cannot be used with patternProperties; use additionalProperties"
    root = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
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
    validator: Validator = _bounded(dialect)(schema, registry=Registry())
    return validator


def _follow(resource: Any, resolver: Any) -> None:
    """Resolves every reference and compiles every pattern, so that a bad one shows before a call depends on it."""
    if isinstance(schema := resource.contents, dict):
        if "$ref" in schema and not isinstance(resolver.lookup(str(schema["$ref"])).contents, dict | bool):
            raise ValueError(f"{schema['$ref']!r} points at something that is not a schema")
        for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
            if patterns.unrolled(pattern) > MAX_REPEATS:
                raise OverflowError
            regex.compile(pattern)
    for child in resource.subresources():
        _follow(child, resolver.in_subresource(child))


@cache
def _bounded(dialect: Any) -> Any:
    def timed(check: Any) -> Any:
        def run(*arguments: Any) -> Any:
            _check_time()
            return check(*arguments)

        return run

    def evolve(validator: Any, **changes: Any) -> Any:
        """A part that names its `$schema` would be handed to the library's own, unbounded, class."""
        part = plain_evolve(validator, **changes)
        kind: Any = type(part)
        return part if kind is bounded else _bounded(kind)(part.schema, registry=Registry(), _resolver=part._resolver)

    keywords = {
        **dialect.VALIDATORS,
        "additionalProperties": _additional_properties,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "uniqueItems": _unique,
    }
    bounded = validators.extend(dialect, {name: timed(check) for name, check in keywords.items()})  # type: ignore[no-untyped-call]
    plain_evolve, bounded.evolve = bounded.evolve, evolve
    return bounded


def _check_time() -> None:
    if time.thread_time() > _deadline.get():
        raise TimeoutError


def _matches(pattern: str, text: str) -> bool:
    _check_time()
    return regex.search(pattern, text, timeout=CHECK_SECONDS) is not None


def _pattern(validator: Validator, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, parts: dict[str, Any], instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, dict):
        for pattern, part in parts.items():
            for name, value in instance.items():
                if _matches(pattern, name):
                    yield from validator.descend(value, part, path=name, schema_path=pattern)


def _additional_properties(validator: Any, part: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """The library's own, told which names match the patterns, so that it has none to run."""
    if isinstance(instance, dict):
        written = schema.get("patternProperties", ())
        matched = {name: True for name in instance if any(_matches(pattern, name) for pattern in written)}
        named = {"properties": {**matched, **schema.get("properties", {})}}
        yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, part, instance, named)


def _unique(validator: Validator, unique: bool, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """The library's own compares every pair of objects."""
    if unique and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has the same item twice")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _describe(error: ValidationError | SchemaError) -> str:
    place = ".".join(map(str, error.absolute_path))
    return _brief(f"{place}: {error.message}" if place else error.message)


def _brief(text: str) -> str:
    """Cuts the middle, which is where a long value is quoted."""
    half = _MESSAGE_CHARS // 2
    return text if len(text) <= _MESSAGE_CHARS else f"{text[:half]}…{text[-half:]}"
