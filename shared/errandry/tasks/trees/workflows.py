"""A Mojodex workflow file, read as a tree: its steps in a chain, each followed by a review."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from errandry.errors import ErrandryError
from errandry.tasks.trees.model import MAX_NODES, NodeText
from errandry.tasks.trees.templates import BUILT_IN, literal

# Mojodex repeats a step for each item of the one before it, in code that the file does not hold.
_WHOLE_RESULT = "This is the last step: do it for every item so far, and answer with the whole result and nothing else."


class _Part(BaseModel):
    """Coerces values as `tasks.parts.Part` does, since both read the same fields."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class WorkflowStep(_Part):
    name_for_system: NodeText
    definition_for_system: NodeText
    user_validation_required: bool | None = None
    rank: int | None = None


class _Input(_Part):
    input_name: str = ""


class _Display(_Part):
    language_code: str | None = None
    name_for_user: str | None = None
    json_input: list[_Input] | None = Field(None, validation_alias=AliasChoices("json_input", "json_inputs"))


class _Workflow(_Part):
    steps: list[WorkflowStep] = Field(min_length=1, max_length=MAX_NODES // 2)
    task_displayed_data: list[_Display] | None = None


def workflow_tree(document: Mapping[str, Any]) -> dict[str, Any]:
    """The `tree` that runs the document's `steps`. The last step writes the draft. Raises `invalid_task`."""
    workflow = _read(document)
    displays = workflow.task_displayed_data or []
    taken = {*BUILT_IN, *(field.input_name for display in displays for field in display.json_input or [])}
    titles = {
        display.language_code or "en": literal(display.name_for_user) for display in displays if display.name_for_user
    }
    steps = workflow.steps
    if all(step.rank is not None for step in steps):
        steps = sorted(steps, key=lambda step: step.rank or 0)
    nodes: dict[str, dict[str, Any]] = {}
    for step in steps:
        name, prompt = _free_name(step.name_for_system, taken), literal(step.definition_for_system)
        if step is steps[-1]:
            nodes[name] = {"type": "draft", "prompt": f"{prompt}\n\n{_WHOLE_RESULT}", "title": titles or None}
        else:
            nodes[name] = {"type": "prompt", "prompt": prompt}
        if step.user_validation_required is not False:
            nodes[_free_name(f"review_{name}", taken)] = {"type": "review"}
    edges = [{"from": source, "to": target} for source, target in itertools.pairwise(nodes)]
    return {"start": next(iter(nodes)), "nodes": nodes, "edges": edges}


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
