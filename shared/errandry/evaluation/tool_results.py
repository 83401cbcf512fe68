"""Reads what a case's `tool` messages hold as JSON values, with every digit of their numbers."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from ruamel.yaml import YAML, MappingNode, SequenceNode

from errandry.formats import jsontext
from errandry.formats.diagnostics import Place
from errandry.tasks.documents.document import Document
from errandry.tasks.documents.reading import YAML_SUFFIXES
from errandry.tasks.documents.yaml_reader import is_number_kept_as_text


def with_json_results(document: Document) -> Any:
    """The document's value, in which a `tool` message's `text` that is a mapping or a list has become JSON text."""

    @cache
    def unquoted() -> Mapping[Place, bool]:
        # The YAML reader keeps 12.50 as text, and does not say whether it was in quotes.
        if document.path.suffix.lower() not in YAML_SUFFIXES:
            return {}
        roots = YAML(typ="safe", pure=True).compose_all(document.text)
        return {place: is_plain for root in roots for place, is_plain in _unquoted(root, ()).items()}

    def exact(value: Any, place: Place, number: Callable[[str], Any]) -> Any:
        if isinstance(value, dict | list):
            return _mapped(value, lambda key, item: exact(item, (*place, key), number))
        if isinstance(value, str) and is_number_kept_as_text(value) and unquoted().get(place):
            return number(value)
        return number(document.numerals[place]) if place in document.numerals else value

    def read(value: Any, place: Place) -> Any:
        if not isinstance(value, dict | list):
            return value
        if len(place) < 3:
            return _mapped(value, lambda key, item: read(item, (*place, key)))
        if place[1] != "messages" or not isinstance(value, dict) or value.get("role") != "tool":
            return value
        return _mapped(value, lambda key, item: field(item, (*place, key)))

    def field(value: Any, place: Place) -> Any:
        if place[-1] in ("text", "content") and isinstance(value, dict | list):
            return jsontext.spaced(exact(value, place, Decimal))
        return exact(value, place, _number) if place[-1] == "arguments" else value

    return read(document.value, ())


def _number(text: str) -> Any:
    return int(text) if text.lstrip("-").isdigit() else jsontext.number(text)


def _mapped(value: dict[str, Any] | list[Any], change: Callable[[Any, Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: change(key, item) for key, item in value.items()}
    return [change(index, item) for index, item in enumerate(value)]


def _unquoted(node: Any, place: Place) -> dict[Place, bool]:
    """Whether each scalar under a YAML node is written with no quotes and no `!!str`."""
    children: list[tuple[Any, Place]] = []
    if isinstance(node, SequenceNode):
        children = [(item, (*place, index)) for index, item in enumerate(node.value)]
    elif isinstance(node, MappingNode):
        for key, item in node.value:
            if key.value == "<<" and not key.style:  # What is merged comes first, since the later place wins.
                children[:0] = [
                    (base, place) for base in (item.value[::-1] if isinstance(item, SequenceNode) else [item])
                ]
            else:
                children.append((item, (*place, key.value)))
    else:
        return {place: not node.style and node.tag != "tag:yaml.org,2002:str"}
    return {found: is_plain for child in children for found, is_plain in _unquoted(*child).items()}
