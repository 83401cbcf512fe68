"""Checks beyond a task's schema. Add new rules here: stored versions skip these checks, so they still load."""

from collections.abc import Iterable, Iterator
from typing import Any

from errandry.formats.diagnostics import Diagnostic, Place, UnknownField, did_you_mean, quoted
from errandry.formats.languages import NOT_A_CODE, language_code
from errandry.tasks.assistants import assistant_diagnostics
from errandry.tasks.documents.strictness import OWN_PREFIX, pairs, spellings
from errandry.tasks.fact_checks import fact_diagnostics
from errandry.tasks.model import Task
from errandry.tasks.parts import INPUT_TYPES, FormField, Part
from errandry.tasks.templates import lookalikes, strings, variables_in
from errandry.tasks.trees.checks import brace_diagnostics, tree_diagnostics, unfilled
from errandry.tasks.trees.workflows import WorkflowStep

UNUSED_FIELDS = ("$schema", "datetime", "output_type", "platforms", "predefined_actions", "result_chat_enabled")
"""Fields that editors and Mojodex write, and that Errandry ignores."""
UNUSED_STEP_FIELDS = ("review_chat_enabled", "step_displayed_data")

_NOT_IN_TREES = {
    "output_format_instruction_title": "Give the draft node a `title`.",
    "tag_proper_nouns": "Ask for it in the draft node's `prompt`.",
}


def find_diagnostics(task: Task) -> Iterator[Diagnostic]:
    yield from _field_diagnostics(task)
    yield from _step_diagnostics(task)
    yield from _repeats(("infos_to_extract",), "info_name", (info.info_name for info in task.infos_to_extract))
    yield from _repeats((tools_key(task),), "tool_name", (tool.tool_name for tool in task.tools))
    yield from _repeats(("actions",), "name", (action.name for action in task.actions))
    yield from fact_diagnostics(task)
    yield from assistant_diagnostics(task)
    yield from _form_diagnostics(task)
    yield from _brace_diagnostics(task)
    if task.prompt_blocks:
        from errandry.prompts.blocks import block_diagnostics

        yield from (Diagnostic(("prompt_blocks",), text) for text in block_diagnostics(task.prompt_blocks))


def find_tree_diagnostics(task: Task) -> Iterator[Diagnostic]:
    if task.tree:
        found = tree_diagnostics(task.tree, task.input_types)
        if not task.document.get("tree"):  # A workflow's steps have no variables.
            yield from (Diagnostic(("steps",), each.text) for each in found)
        else:
            yield from found
            yield from brace_diagnostics(task.tree, task.input_types)
            for name, fix in _NOT_IN_TREES.items():
                if getattr(task, name):
                    yield Diagnostic((name,), f"has no effect in a task with a `tree`. {fix}")
            asked = {name: node for name, node in task.tree.nodes.items() if node.type == "question"}
            for index, info in enumerate(task.infos_to_extract):
                if info.info_name not in asked:
                    fix = did_you_mean(info.info_name, asked) or " Add a `question` node with this name."
                    yield Diagnostic(("infos_to_extract", index, "info_name"), f"is asked for by no node.{fix}")
                elif asked[info.info_name].expects:
                    yield Diagnostic(
                        ("infos_to_extract", index), "is also in its node's `expects`. Keep one of the two."
                    )


def find_warnings(task: Task) -> Iterator[Diagnostic]:
    if task.document.get("predefined_actions"):
        fix = 'Add {"name": NAME, "task": TASK_NAME} to `actions` for each.'
        yield Diagnostic(("predefined_actions",), f"point to Mojodex's database ids, and are ignored. {fix}")


def tools_key(task: Task) -> str:
    return "task_tool_associations" if task.document.get("tools") is None else "tools"


def _field_diagnostics(task: Task) -> Iterator[Diagnostic]:
    for place, part, written in pairs(task, task.document):
        if not (isinstance(part, Part) and isinstance(written, dict)):
            continue
        names = spellings(type(part))
        names.pop("tag", None)  # The task sets it, whatever the file says.
        others = () if place else (*UNUSED_FIELDS, "steps")
        yield from _unknown(place, written, [*names, *others])
        for spelling, value in (part.model_extra or {}).items():
            if spelling in names and value and value != getattr(part, names[spelling]):
                yield Diagnostic(
                    (*place, spelling), f"is another spelling of `{names[spelling]}`. Keep one of the two."
                )


def _unknown(place: Place, written: dict[str, Any], known: Iterable[str]) -> Iterator[Diagnostic]:
    unknown = UnknownField(tuple(known))
    for name in written:
        if name not in unknown.known and not name.startswith(OWN_PREFIX):
            yield Diagnostic((*place, name), unknown.diagnostic(name))


def _step_diagnostics(task: Task) -> Iterator[Diagnostic]:
    if not (steps := task.document.get("steps")):
        return
    if task.document.get("tree"):
        yield Diagnostic(("steps",), "would not run, since the task has a `tree`. Keep one of the two.")
    elif task.tree is None:
        yield Diagnostic(("steps",), "run only in a workflow. Set `task_type` to `workflow`, or remove them.")
    else:
        is_ranked = any(step.get("rank") is not None for step in steps)
        for index, step in enumerate(steps):
            yield from _unknown(("steps", index), step, [*WorkflowStep.model_fields, *UNUSED_STEP_FIELDS])
            if is_ranked and step.get("rank") is None:
                yield Diagnostic(("steps", index, "rank"), "is missing. Give every step a rank, or none.")


def _brace_diagnostics(task: Task) -> Iterator[Diagnostic]:
    for field in ("greeting", "footer"):
        text = "\n".join(strings(getattr(task, field)))
        for braces in [*(f"{{{name}}}" for name in variables_in(text)), *lookalikes(text, (), shown=True)][:1]:
            fix = "Reword it without braces."
            yield Diagnostic((field,), f"has {quoted(braces)}, but nothing is filled in here. {fix}")
    for index, action in enumerate(task.actions):
        arguments = set(action.arguments)
        found = (braces for text in strings(action.instruction) for braces in lookalikes(text, arguments, shown=True))
        yield from (Diagnostic(("actions", index, "instruction"), unfilled(braces)) for braces in dict.fromkeys(found))


def _repeats(place: Place, key: str, names: Iterable[str]) -> Iterator[Diagnostic]:
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            yield Diagnostic((*place, index, key), f"{quoted(name)} is used twice. Rename or remove one.")
        seen.add(name)


def _form_diagnostics(task: Task) -> Iterator[Diagnostic]:
    displays = task.task_displayed_data
    yield from _repeats(("task_displayed_data",), "language_code", (shown.language_code for shown in displays))
    for index, shown in enumerate(displays):
        if not language_code(shown.language_code):
            yield Diagnostic(("task_displayed_data", index, "language_code"), NOT_A_CODE)
    named: set[tuple[Place, str]] = set()
    types: dict[str, str] = {}
    for place, field, _ in pairs(task, task.document):
        if not isinstance(field, FormField):
            continue
        if (place[:-1], field.input_name) in named:
            yield Diagnostic((*place, "input_name"), f"{quoted(field.input_name)} is used twice. Rename or remove one.")
        elif (first := types.setdefault(field.input_name, field.type)) != field.type:
            yield Diagnostic((*place, "type"), f"is {quoted(first)} in another language. Use one type for one name.")
        named.add((place[:-1], field.input_name))
        if field.type == "drop_down_list" and not field.possible_values:
            yield Diagnostic((*place, "possible_values"), "is missing. List the choices of this drop-down list.")
        elif field.type not in INPUT_TYPES:
            fix = did_you_mean(field.type, INPUT_TYPES) or f" Use one of: {', '.join(INPUT_TYPES)}."
            yield Diagnostic((*place, "type"), f"Errandry cannot serve the type {quoted(field.type)}.{fix}")
        elif field.type != "drop_down_list" and field.possible_values:
            fix = "Set `type` to `drop_down_list`, or remove them."
            yield Diagnostic((*place, "possible_values"), f"would not restrict a field of type {field.type}. {fix}")
