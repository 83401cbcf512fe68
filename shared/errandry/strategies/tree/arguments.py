"""A tool node's arguments: filled from its templates, typed by the tool's schema, and completed by the model."""

from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import unquote

from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.formats.jsontext import MAYBE_THOUSANDS, is_number
from errandry.formats.schema_drafts import required_names
from errandry.formats.schemas import argument_diagnostic
from errandry.formats.string_formats import format_diagnostic
from errandry.prompts.expressions import ExpressionError
from errandry.strategies.argument_paths import ArgumentPath, at, leaves, with_leaf
from errandry.strategies.reading.numbers import numbers_in
from errandry.strategies.schema_types import own_types, type_of, unconstrained
from errandry.strategies.tree.variables import Variables
from errandry.tasks.facts import Fact, parameter_facts
from errandry.tasks.templates import fill_json, strings, variables_in
from errandry.tasks.trees.routes import folded

_MAX_HOPS = 8


class Arguments:
    """The model fills only gaps: a missing required value, or a string that is not of the type or format.

    A value of the right type stays as it is, even if the tool's schema refuses it.
    """

    def __init__(
        self,
        template: Mapping[str, Any],
        variables: Variables,
        checked: Set[str],
        spec: ToolSpec,
        language: str | None,
    ) -> None:
        """The variables in `checked` hold values that are already typed, and written as in JSON."""
        self._template, self._checked, self._spec, self._language = template, checked, spec, language
        self._schema = schema = spec.parameters
        self._definitions = {key: schema[key] for key in ("$schema", "$defs", "definitions") if key in schema}
        required = required_names(schema)
        self.given: dict[str, Any] = {
            name: value
            for name, value in fill_json(template, variables.texts()).items()
            if value != "" or template[name] == "" or name in required
        }
        self.gaps: dict[ArgumentPath, str] = {(name,): "" for name in required if name not in self.given}
        """For each gap, the string to convert, or "" if the value is missing."""
        for place, leaf in list(leaves(self.given)):
            if (value := _typed(at(template, place), variables)) is not None and self._takes(place, value):
                self.given = with_leaf(self.given, place, value)
            elif isinstance(leaf, str) and not self._fits(place, leaf):
                self._convert(place, leaf)

    def conversions(self) -> list[tuple[Fact, str]]:
        """Each gap that has a string, as a fact to read from that string."""
        texts = {place: text for place, text in self.gaps.items() if text}
        parameters = {**self._definitions, "properties": {_label(place): self._part(place) for place in texts}}
        facts = parameter_facts(replace(self._spec, parameters=parameters))
        return [(replace(fact, required=True), text) for fact, text in zip(facts, texts.values(), strict=False)]

    def missing_schema(self) -> dict[str, Any]:
        properties = {_label(place): self._part(place) for place, text in self.gaps.items() if not text}
        loose: dict[str, Any] = unconstrained({**self._definitions, "type": "object", "properties": properties})
        # Null lets a model whose output is constrained by the schema say that the user gave no value.
        loose["properties"] = {name: {"anyOf": [part, {"type": "null"}]} for name, part in loose["properties"].items()}
        return loose | {"required": list(properties)}

    def completed(self, written: Mapping[str, Any], said: str) -> dict[str, Any]:
        """`given`, plus the model's values, unless one replaces a number in its gap's text or else in `said`."""
        arguments = self.given
        for place, text in self.gaps.items():
            value, fits = written.get(_label(place)), partial(self._fits, place)
            numbers = numbers_in(text or said, self._language) or numbers_in(text)
            if value is not None and not _is_substitute(value, numbers, fits):
                arguments = with_leaf(arguments, place, value)
        return arguments

    def refused_variables(self, arguments: Mapping[str, Any]) -> list[str]:
        """The template variables used in the arguments that the tool's schema rejects."""
        return [
            name
            for place, template in leaves(self._template)
            if isinstance(template, str) and place[0] in arguments and not self._fits(place, at(arguments, place))
            for name in variables_in(template)
        ]

    def _types(self, place: ArgumentPath) -> set[str]:
        return {kind for option in self._options(self._part(place)) for kind in own_types(option)}

    def _takes(self, place: ArgumentPath, value: Any) -> bool:
        """Whether the value fits, or is of the right type and must be refused as it is."""
        kinds = {"integer", "number"} if is_number(value) else {type_of(value)}
        return self._fits(place, value) or bool(kinds & self._types(place))

    def _convert(self, place: ArgumentPath, text: str) -> None:
        options, types = list(self._options(self._part(place))), self._types(place)
        choices = (choice for option in options for choice in option.get("enum", [option.get("const")]))
        readings: list[Any] = [each for each in choices if isinstance(each, str) and folded(each) == folded(text)]
        names = {name for each in strings(at(self._template, place)) for name in variables_in(each)}
        with suppress(ValueError, RecursionError):
            value = jsontext.loads(text)
            # In many languages 4.500 is four and a half thousand.
            may_be_grouped = names - self._checked and MAYBE_THOUSANDS.fullmatch(text)
            is_ambiguous = may_be_grouped and numbers_in(text, self._language) != {value}
            if not is_ambiguous and (self._fits(place, value) or (is_number(value) and types & {"integer", "number"})):
                readings.append(value)
        if readings:
            self.given = with_leaf(self.given, place, readings[0])
        elif not text or (types and "string" not in types) or self._is_misformatted(place, text):
            self.gaps[place] = text

    def _is_misformatted(self, place: ArgumentPath, text: str) -> bool:
        names = [option["format"] for option in self._options(self._part(place)) if "format" in option]
        return bool(names) and all(format_diagnostic(name, text) for name in names)

    def _fits(self, place: ArgumentPath, value: Any) -> bool:
        return (
            argument_diagnostic({**self._definitions, "properties": {"value": self._part(place)}}, {"value": value})
            is None
        )

    def _part(self, place: ArgumentPath) -> Any:
        """The schema of the value at `place`. Rules that span several values are checked later, on all arguments."""
        part: Any = self._schema
        for key in place:
            members = [member for option in self._options(part) if (member := _member(option, key))]
            part = members[0] if len(members) == 1 else {"anyOf": members} if members else {}
        return part

    def _options(self, schema: Any, hops: int = _MAX_HOPS) -> Iterator[Mapping[str, Any]]:
        """A schema, what it refers to, and its alternatives."""
        if not isinstance(schema, Mapping) or not hops:
            return
        yield schema
        parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
        if (reference := schema.get("$ref", "")).startswith("#/"):
            keys = (key.replace("~1", "/").replace("~0", "~") for key in unquote(reference[2:]).split("/"))
            parts.append(at(self._schema, tuple(keys)))
        for part in parts:
            yield from self._options(part, hops - 1)


def _typed(template: Any, variables: Variables) -> Any:
    """The value of a template that is one variable and nothing else, unless that is a text."""
    with suppress(ExpressionError):
        if isinstance(template, str) and variables_in(template) == [name := template[1:-1]]:
            value = variables.value(name)
            return None if isinstance(value, str) else jsontext.loads(jsontext.dumps(value))
    return None


def _is_substitute(value: Any, numbers: Set[int | float | Decimal], fits: Callable[[Any], bool]) -> bool:
    """Whether `value` has a number that is not among the user's `numbers`, where one of those would be rejected."""
    return any(
        not fits(with_leaf(value, place, number))
        for place, leaf in leaves(value)
        if is_number(leaf) and leaf not in numbers
        for number in ((min(numbers), max(numbers)) if numbers else ())
    )


def _member(schema: Mapping[str, Any], key: str | int) -> Any:
    if isinstance(key, str):
        return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    items = schema.get("items")
    return at(items, (key,)) if isinstance(items, list) else at(schema, ("prefixItems", key)) or items


def _label(place: ArgumentPath) -> str:
    return ".".join(map(str, place))
