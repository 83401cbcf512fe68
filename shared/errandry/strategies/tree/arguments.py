"""A tool node's arguments: filled from its templates, typed by the tool's schema, and completed by the model."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from errandry.schemas import argument_fault
from errandry.trees.templates import fill_json


def filled(template: Mapping[str, Any], values: Mapping[str, str], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Text becomes a number, a list or the like where the tool takes no text. An optional blank is left out."""
    arguments: dict[str, Any] = fill_json(template, values)
    for name, value in list(arguments.items()):
        if value == "" and template[name] != "" and name not in schema.get("required", ()):
            del arguments[name]
        elif isinstance(value, str) and not _fits(schema, name, value):
            with suppress(orjson.JSONDecodeError):
                if _fits(schema, name, typed := orjson.loads(value)):
                    arguments[name] = typed
    return arguments


def gaps(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of the arguments that are missing or do not fit. The model has no say in the others."""
    names = [name for name in schema.get("required", ()) if name not in arguments]
    names += [name for name, value in arguments.items() if not _fits(schema, name, value)]
    known = schema.get("properties", {})
    properties = {name: known[name] for name in names if name in known}
    return {**_definitions(schema), "type": "object", "properties": properties, "required": list(properties)}


def written(reply: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    """The properties of `schema` in the model's JSON object, which may have a fence or a sentence around it."""
    try:
        found = orjson.loads(reply[reply.find("{") : reply.rfind("}") + 1])
    except orjson.JSONDecodeError:
        return {}
    return {name: found[name] for name in schema["properties"] if name in found}


def _fits(schema: Mapping[str, Any], name: str, value: Any) -> bool:
    alone = {**_definitions(schema), "properties": schema.get("properties", {})}
    return argument_fault(alone, {name: value}) is None


def _definitions(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {key: schema[key] for key in ("$schema", "$defs", "definitions") if key in schema}
