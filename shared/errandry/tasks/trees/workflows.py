"""A Mojodex workflow file, read as a tree: each step runs, and is reviewed, once for each item of the last."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from errandry.errors import ErrandryError
from errandry.tasks.parts import Text
from errandry.tasks.templates import BUILT_IN, literal
from errandry.tasks.trees.model import Nodes, Tree

MAX_WORKFLOW_STEPS = 100

# Unless it must count them first, a small model puts all of its results in one item.
_ITEMS = {
    "type": "object",
    "properties": {
        "_number_of_items": {"type": "integer"},
        "items": {"type": "array", "items": {"type": "string"}, "minItems": 1},
    },
    "required": ["_number_of_items", "items"],
    "additionalProperties": False,
}


class _Part(BaseModel):
    """Coerces values as `tasks.parts.Part` does, since both read the same fields."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class WorkflowStep(_Part):
    name_for_system: Text
    definition_for_system: Text
    user_validation_required: bool | None = None
    rank: int | None = None


class _Input(_Part):
    input_name: str = ""


class _Display(_Part):
    language_code: str | None = None
    name_for_user: str | None = None
    json_input: list[_Input] | None = Field(None, validation_alias=AliasChoices("json_input", "json_inputs"))


class _Workflow(_Part):
    steps: list[WorkflowStep] = Field(min_length=1, max_length=MAX_WORKFLOW_STEPS)
    task_displayed_data: list[_Display] | None = None


class _WorkflowTree(Tree):
    """A step makes up to three nodes, so a long workflow has more than a tree may be written with."""

    nodes: Nodes


def workflow_tree(document: Mapping[str, Any]) -> Tree:
    """The `tree` that runs the document's `steps`. The last step's results are the draft. Raises `invalid_task`."""
    workflow = _read(document)
    displays = workflow.task_displayed_data or []
    taken = {*BUILT_IN, *(field.input_name for display in displays for field in display.json_input or [])}
    titles = {
        display.language_code or "en": literal(display.name_for_user) for display in displays if display.name_for_user
    }
    steps = workflow.steps
    if all(step.rank is not None for step in steps):
        steps = sorted(steps, key=lambda step: step.rank or 0)
    names = [_free_name(step.name_for_system, taken) for step in steps]
    nodes: dict[str, dict[str, Any]] = {}
    edges: list[dict[str, str]] = []
    exit_edge: dict[str, str] = {}
    for place, (name, step) in enumerate(zip(names, steps, strict=True)):
        prompt, chain = literal(step.definition_for_system), {}
        if place:
            item = _free_name(f"item_{name}", taken)
            chain[item] = {"type": "each", "of": _items(names[place - 1])}
            prompt = f"The item to work from: {{{item}}}\n\nThe step to do for that item alone: {prompt}"
        elif len(steps) > 1:
            prompt = f"This step: {prompt}"
        chain[name] = _node(prompt, step is steps[-1]) if len(steps) > 1 else _draft(titles, prompt=prompt)
        if step.user_validation_required is not False:
            chain[_free_name(f"review_{name}", taken)] = {"type": "review"}
        first, *_, last = [*chain, *chain]
        edges += [exit_edge | {"to": first}] if exit_edge else []
        edges += [{"from": source, "to": target} for source, target in itertools.pairwise(chain)]
        edges += [{"from": last, "to": first}] if place else []
        exit_edge = {"from": first, "status": "done"} if place else {"from": last}
        nodes |= chain
    if len(steps) > 1:
        nodes[whole := _free_name("draft", taken)] = _draft(titles, text=f"{{{names[-1]}.all}}", locked=False)
        edges.append(exit_edge | {"to": whole})
    return _WorkflowTree.model_validate({"start": names[0], "nodes": nodes, "edges": edges})


def _draft(titles: Mapping[str, str], **fields: Any) -> dict[str, Any]:
    return {"type": "draft", "title": titles or None, **fields}


def _node(prompt: str, is_last: bool) -> dict[str, Any]:
    if is_last:
        return {"prompt": f"{prompt}\n\nDo the step in full. Write its result, with no remark about it."}
    rule = "Answer with a list that has one item for each result of this step. A later step will work from each item."
    return {"prompt": f"{prompt}\n\n{rule}", "output_schema": _ITEMS}


def _items(before: str) -> str:
    """After a step that ran several times, the next runs once. A step of the first release has a text and no items."""
    items = f"{before}.result.items | default([{before} | default('')])"
    return f"{items} if {before}.all | length == 1 else ['all of the results so far']"


def _read(document: Mapping[str, Any]) -> _Workflow:
    try:
        return _Workflow.model_validate(document)
    except ValidationError as error:
        diagnostics = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:10])
        raise ErrandryError("invalid_task", f"Fix this workflow. {diagnostics}.") from None


def _free_name(wanted: str, taken: set[str]) -> str:
    stem = re.sub(r"\W+|^(?=\d)", "_", wanted)[:90]
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in taken)
    taken.add(name)
    return name
