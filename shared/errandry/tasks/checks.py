"""What a task's shape cannot show: faults that stop it from loading, and warnings that do not."""

from collections.abc import Iterable, Iterator
from typing import Any

from errandry.faults import Fault, Place, did_you_mean, quoted
from errandry.tasks.model import Task
from errandry.tasks.parts import INPUT_TYPES, FormField, Part

UNUSED_FIELDS = {"$schema", "datetime", "output_type", "platforms", "predefined_actions", "result_chat_enabled"}
"""Fields of editors and of Mojodex that mean nothing here, and so earn no warning."""


def find_faults(task: Task) -> Iterator[Fault]:
    for place, part in _parts(task, task.document, ()):
        names = part.spellings()
        for spelling, value in (part.model_extra or {}).items():
            if spelling in names and value and value != getattr(part, names[spelling]):
                yield Fault((*place, spelling), f"is another spelling of `{names[spelling]}`. Keep one of the two.")
    yield from _repeats(("infos_to_extract",), "info_name", (info.info_name for info in task.infos_to_extract))
    yield from _repeats((tools_key(task),), "tool_name", (tool.tool_name for tool in task.tools))
    yield from _repeats(("actions",), "name", (action.name for action in task.actions))
    yield from _form_faults(task)
    if task.prompt_blocks:
        from errandry.prompts import block_faults

        yield from (Fault(("prompt_blocks",), text) for text in block_faults(task.prompt_blocks))


def find_tree_faults(task: Task) -> Iterator[Fault]:
    if task.tree:
        from errandry.trees.checks import tree_faults

        key = "tree" if task.document.get("tree") else "steps"
        yield from (Fault((key,), text) for text in tree_faults(task.tree, task.input_types))


def find_warnings(task: Task) -> Iterator[Fault]:
    for place, part in _parts(task, task.document, ()):
        names = part.spellings()
        unused = set() if place else UNUSED_FIELDS | ({"steps"} if task.task_type == "workflow" else set())
        for name in part.model_extra or ():
            if name not in names and name not in unused:
                yield Fault((*place, name), f"is not a known field, and is ignored.{did_you_mean(name, names)}")
        if isinstance(part, FormField) and part.type not in INPUT_TYPES:
            cure = did_you_mean(part.type, INPUT_TYPES) or f" Use one of: {', '.join(INPUT_TYPES)}."
            problem = f"Errandry cannot serve the type {quoted(part.type)}, so this field is left out of the form."
            yield Fault((*place, "type"), problem + cure)
    if task.document.get("predefined_actions"):
        cure = 'Add {"name": NAME, "task": TASK_NAME} to `actions` for each.'
        yield Fault(("predefined_actions",), f"point to Mojodex's database ids, and are ignored. {cure}")


def tools_key(task: Task) -> str:
    return "task_tool_associations" if task.document.get("tools") is None else "tools"


def _parts(part: Part, written: Any, place: Place) -> Iterator[tuple[Place, Part]]:
    """Every part of a task, at the place and under the spelling that the file gives it."""
    yield place, part
    for spelling, name in part.spellings().items():
        children = getattr(part, name)
        if children and isinstance(children, tuple) and spelling not in (part.model_extra or ()):
            for index, (child, item) in enumerate(zip(children, written.get(spelling) or (), strict=False)):
                yield from _parts(child, item, (*place, spelling, index))


def _repeats(place: Place, key: str, names: Iterable[str]) -> Iterator[Fault]:
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            yield Fault((*place, index, key), f"{quoted(name)} is used twice. Rename or remove one.")
        seen.add(name)


def _form_faults(task: Task) -> Iterator[Fault]:
    displays = task.task_displayed_data
    yield from _repeats(("task_displayed_data",), "language_code", (shown.language_code for shown in displays))
    named: set[tuple[Place, str]] = set()
    types: dict[str, str] = {}
    for place, field in _parts(task, task.document, ()):
        if not isinstance(field, FormField):
            continue
        if (place[:-1], field.input_name) in named:
            yield Fault((*place, "input_name"), f"{quoted(field.input_name)} is used twice. Rename or remove one.")
        elif (first := types.setdefault(field.input_name, field.type)) != field.type:
            yield Fault((*place, "type"), f"is {quoted(first)} in another language. Use one type for one name.")
        named.add((place[:-1], field.input_name))
        if field.type == "drop_down_list" and not field.possible_values:
            yield Fault((*place, "possible_values"), "is missing. List the choices of this drop-down list.")
