"""The public Python names, as facts. Annotations are left out, since each version of Python spells them its own way."""

import ast
import dataclasses
import inspect
import textwrap
import typing
from importlib import import_module

from pydantic import BaseModel

WITH_ALL = ("errandry", "errandry.client", "errandry.testing")
WITH_CLASSES = ("errandry.events", "errandry.resources")
NEVER_CONSTRUCTED = ("Rule", "Call")
_SPECIAL = ("__enter__", "__aenter__", "__getitem__")


def public_names():
    """What docs/guarantees.md promises: each dotted name, and its value."""
    for module in map(import_module, WITH_ALL):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)
    for module in map(import_module, WITH_CLASSES):
        for name, value in inspect.getmembers(module, inspect.isclass):
            if value.__module__.startswith(module.__name__) and name.isidentifier():
                yield f"{module.__name__}.{name}", value
    yield "errandry.events.parse_event", import_module("errandry.events").parse_event


def python_facts():
    names, first_names = dict(public_names()), {}
    for name, value in names.items():
        if first_names.setdefault(value, name) != name:
            yield f"{name} is {first_names[value]}"
        else:
            yield from _class_facts(name, value, names.values()) if inspect.isclass(value) else call_facts(name, value)


def call_facts(name, function):
    kind = "async " * inspect.iscoroutinefunction(function)
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    yield f"{name} is {kind}callable, and requires {[each.name for each in plain if each.default is each.empty]}"
    for position, each in enumerate(parameters, 1):
        if typing.get_origin(each.annotation) is typing.Unpack:
            yield from (f"{name} takes {key}=" for key in typing.get_args(each.annotation)[0].__annotations__)
        elif each not in plain:
            yield f"{name} takes more {'keywords' if each.kind is each.VAR_KEYWORD else 'arguments'}"
        else:
            yield f"{name} takes {each.name}{'=' if each.kind is each.KEYWORD_ONLY else f' in place {position}'}"
            if each.default not in (each.empty, None):
                yield f"{name} defaults {each.name} to {each.default!r}"


def _class_facts(name, kind, public):
    yield f"{name} is a class"
    yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:] if base in (*public, Exception))
    if issubclass(kind, BaseModel):
        yield from (f"{name} has {field}" for field in kind.model_fields)
        return
    if not issubclass(kind, Exception) and kind.__name__ not in NEVER_CONSTRUCTED:
        yield from call_facts(name, kind)
    if dataclasses.is_dataclass(kind):
        yield from (f"{name} has {field.name}" for field in dataclasses.fields(kind))
    for owner in (base for base in kind.__mro__ if base.__module__.startswith("errandry")):
        yield from (f"{name} has {attribute}" for attribute in _assigned(owner) if not attribute.startswith("_"))
        for member in (member for member in vars(owner) if member in _SPECIAL or not member.startswith("_")):
            value = getattr(kind, member)
            yield from call_facts(f"{name}.{member}", value) if callable(value) else [f"{name} has {member}"]


def _assigned(kind):
    """The attributes that a class's methods set on `self`."""
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr
