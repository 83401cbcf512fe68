"""Lays a task's own fields over those of its base."""

from typing import Any, NamedTuple

from errandry.formats.diagnostics import Place
from errandry.tasks.documents.strictness import spellings
from errandry.tasks.model import Task

NEVER_INHERITED = ("name_for_system", "extends", "examples", "$schema")
INSTRUCTIONS = ("final_instruction", "tree", "steps")
"""A whole task has one of these."""

_ITEM_NAMES = {"infos_to_extract": "info_name", "tools": "tool_name", "actions": "name"}
# A task's own way of running takes the place of its base's.
_DISPLACES = {"tree": ("steps", "task_type"), "steps": ("tree",)}


class Origin(NamedTuple):
    inherited: bool
    place: Place


class Merged(NamedTuple):
    value: dict[str, Any]
    origins: dict[Place, Origin]
    """Where fields and their items were written. What is not listed is the task's own, and has not moved."""


def merge(base: dict[str, Any], own: dict[str, Any]) -> Merged:
    """`base` is valid. `own` need not be: what cannot be merged is kept as written, for validation to report."""
    names = spellings(Task)
    dropped = {*NEVER_INHERITED, *(name for key in _DISPLACES if own.get(key) for name in _DISPLACES[key])}
    keys = {names.get(key, key): key for key in base if not is_empty(base[key]) and names.get(key, key) not in dropped}
    written = {names.get(key, key) for key in own}
    merged = Merged({}, {})
    for key, value in own.items():
        name = names.get(key, key)
        if key == "extends" or (name in keys and is_empty(value)):
            continue
        if name in keys and name in _ITEM_NAMES and isinstance(value, list):
            items = _items(base[keys[name]], value, _ITEM_NAMES[name])
            value = [(base[keys[name]] if inherited else value)[index] for inherited, index in items]
            for position, (inherited, index) in enumerate(items):
                merged.origins[key, position] = Origin(inherited, (keys[name] if inherited else key, index))
        elif name == "prompt_blocks" and isinstance(value, dict):
            value = {block: text for block, text in ((base.get(name) or {}) | value).items() if text is not None}
        merged.value[key] = value
    for name, key in keys.items():
        if name not in written:
            merged.value[key] = base[key]
            merged.origins[key,] = Origin(True, (key,))
    return merged


def origin(origins: dict[Place, Origin], place: Place) -> Origin:
    """Where the value at `place` of a merged document was written."""
    for length in (2, 1):
        if found := origins.get(place[:length]):
            return Origin(found.inherited, (*found.place, *place[length:]))
    return Origin(False, place)


def is_empty(value: Any) -> bool:
    return value in (None, "", [], {})


def _items(base: list[Any], own: list[Any], name_key: str) -> list[tuple[bool, int]]:
    """Whether each item of the merged list is inherited, and its index in the list that it comes from."""
    items = [(True, index) for index in range(len(base))]
    positions = {str(item[name_key]).strip(): index for index, item in enumerate(base)}
    for index, item in enumerate(own):
        name = str(item.get(name_key)).strip() if isinstance(item, dict) else None
        if name in positions:
            items[positions.pop(name)] = False, index
        else:
            items.append((False, index))
    return items
