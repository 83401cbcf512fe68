"""A tool node's arguments: filled from its templates, typed by the tool's schema, and completed by the model."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from errandry.formats import jsontext
from errandry.formats.schemas import argument_diagnostic
from errandry.formats.string_formats import format_diagnostic
from errandry.replies.coercion import MAYBE_THOUSANDS
from errandry.strategies.values import (
    ArgumentPath,
    is_conversion,
    is_number,
    is_substitute,
    leaves,
    own_types,
    unconstrained,
    with_leaf,
)
from errandry.tasks.trees.routes import folded
from errandry.tasks.trees.templates import fill_json, strings, variables_in

_MAX_HOPS = 8
# A value in one of these shares no letters with the user's words for it.
_REWRITTEN = ("date", "time", "date-time", "duration")


class Arguments:
    """The model fills only gaps: a missing required value, or a string that is not of the type or format.

    A value of the right type stays as it is, even if the tool's schema refuses it.
    """

    def __init__(
        self, template: Mapping[str, Any], values: Mapping[str, str], schema: Mapping[str, Any], language: str | None
    ) -> None:
        self._is_english = (language or "").partition("-")[0] == "en"
        self._template, self._schema = template, schema
        self._definitions = {key: schema[key] for key in ("$schema", "$defs", "definitions") if key in schema}
        required = schema.get("required", ())
        self.given: dict[str, Any] = {
            name: value
            for name, value in fill_json(template, values).items()
            if value != "" or template[name] == "" or name in required
        }
        self.gaps: dict[ArgumentPath, str] = {(name,): "" for name in required if name not in self.given}
        """For each gap, the string to convert, or "" if the value is missing."""
        for place, leaf in list(leaves(self.given)):
            if isinstance(leaf, str) and not self._fits(place, leaf):
                self._convert(place, leaf)

    def gap_schema(self) -> dict[str, Any]:
        properties = {_label(place): self._part(place) for place in self.gaps}
        loose: dict[str, Any] = unconstrained({**self._definitions, "type": "object", "properties": properties})
        # Null lets a model whose output is constrained by the schema say that the user gave no value.
        loose["properties"] = {name: {"anyOf": [part, {"type": "null"}]} for name, part in loose["properties"].items()}
        return loose | {"required": list(properties)}

    def completed(self, written: Mapping[str, Any], said: str) -> dict[str, Any]:
        """`given`, plus the model's values that agree with their gap's text or, if it has none, with `said`."""
        arguments = self.given
        for place, text in self.gaps.items():
            if (value := written.get(_label(place))) is None:
                continue
            if text:
                is_rewritten = isinstance(value, str) and any(name in _REWRITTEN for name in self._formats(place))
                agrees = is_rewritten or is_conversion(value, text)
            else:
                agrees = not is_substitute(value, said, partial(self._fits, place))
            if agrees:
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

    def _convert(self, place: ArgumentPath, text: str) -> None:
        options = list(self._options(self._part(place)))
        types = {kind for option in options for kind in own_types(option)}
        choices = (choice for option in options for choice in option.get("enum", [option.get("const")]))
        readings: list[Any] = [each for each in choices if isinstance(each, str) and folded(each) == folded(text)]
        is_typed_in = any(map(variables_in, strings(at(self._template, place))))
        # In many languages 4.500 is four and a half thousand, so the model reads it, with the conversation before it.
        is_ambiguous = is_typed_in and not self._is_english and MAYBE_THOUSANDS.fullmatch(text)
        with suppress(ValueError, RecursionError):
            value = jsontext.loads(text)
            if not is_ambiguous and (self._fits(place, value) or (is_number(value) and types & {"integer", "number"})):
                readings.append(value)
        if readings:
            self.given = with_leaf(self.given, place, readings[0])
        elif not text or (types and "string" not in types) or self._is_misformatted(place, text):
            self.gaps[place] = text

    def _formats(self, place: ArgumentPath) -> list[str]:
        return [option["format"] for option in self._options(self._part(place)) if "format" in option]

    def _is_misformatted(self, place: ArgumentPath, text: str) -> bool:
        names = self._formats(place)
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


def at(value: Any, place: ArgumentPath) -> Any:
    """What `value` has at `place`, or None."""
    for key in place:
        if isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            value = value.get(key) if isinstance(value, Mapping) else None
    return value


def written(reply: str) -> dict[str, Any]:
    """The model's JSON object, which may have a fence or a sentence around it."""
    try:
        return dict(jsontext.loads(reply[reply.find("{") : reply.rfind("}") + 1]))
    except (ValueError, RecursionError):
        return {}


def _member(schema: Mapping[str, Any], key: str | int) -> Any:
    if isinstance(key, str):
        return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    items = schema.get("items")
    return at(items, (key,)) if isinstance(items, list) else at(schema, ("prefixItems", key)) or items


def _label(place: ArgumentPath) -> str:
    return ".".join(map(str, place))
