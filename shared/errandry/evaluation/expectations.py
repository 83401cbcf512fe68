"""What a case expects, and the expectations that no reply could meet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.formats.diagnostics import Diagnostic, Place, did_you_mean, quoted
from errandry.formats.languages import checked_code, is_detectable
from errandry.formats.schema_drafts import required_names
from errandry.formats.schemas import argument_diagnostic
from errandry.tasks.documents.strictness import ClosedModel
from errandry.tasks.documents.yaml_reader import is_number_kept_as_text
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.model import Task

Alternatives = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]

UNSAID = ""
"""A `task` that is left out. None stands for no task."""

_FIELD_KEYWORDS = ("$schema", "$id", "$defs", "definitions", "properties")
_MORE_FIELDS = ("additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if")


class Wording(ClosedModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    contains: list[Alternatives] = Field([])
    excludes: list[Annotated[str, Field(min_length=1)]] = Field([])


class Expectation(Wording):
    """Only what is written is checked. In `arguments`, `facts` and `data`, None stands for no value."""

    task: str | None = UNSAID
    outcome: Literal["question", "approval", "draft", "message"] | None = None
    missing: list[str] | None = None
    tool: str | None = None
    arguments: dict[str, Any] = Field({})
    facts: dict[str, Any] = Field({})
    data: dict[str, Any] = Field({})
    language: Annotated[str, AfterValidator(checked_code)] | None = None
    draft: Wording | None = None
    path: list[str] | None = None
    sources: list[str] | None = None

    @property
    def is_task_only(self) -> bool:
        return self.model_dump(exclude_defaults=True).keys() == {"task"}


def options(wanted: Any) -> list[Any]:
    """The values that pass: those of `{any_of: [...]}`, or else the one that is written."""
    is_choice = isinstance(wanted, dict) and list(wanted) == ["any_of"] and isinstance(wanted["any_of"], list)
    return list(wanted["any_of"]) if is_choice else [wanted]


def expectation_diagnostics(expected: Expectation, task: Task, tools: Sequence[ToolSpec]) -> Iterator[Diagnostic]:
    if (tool := expected.tool) and tool not in task.tool_names:
        fix = did_you_mean(tool, task.tool_names) or " Add it to the task."
        yield Diagnostic(("tool",), f"{quoted(tool)} is not a tool of this task.{fix}")
    candidates = [spec for spec in tools if expected.tool in (None, spec.name)]
    for name in expected.arguments:
        if candidates and all(name in spec.bind for spec in candidates):
            yield Diagnostic(("arguments", name), "is filled in by Errandry, not the model. Remove it.")
    yield from _fact_diagnostics(expected, {fact.name: fact for fact in task_facts(task, tools)})
    if expected.language and not is_detectable(expected.language):
        fix = "Write a wider code, such as no for nb, or use `contains`."
        yield Diagnostic(("language",), f"{quoted(expected.language)} is not a language that can be detected. {fix}")
    if expected.data:
        yield from _data_diagnostics(expected, task)
    if expected.sources and not task.knowledge:
        yield Diagnostic(("sources",), "needs a task with `knowledge`. Remove it.")
    if expected.path is not None:
        yield from _path_diagnostics(expected.path, task)


def _path_diagnostics(path: Sequence[str], task: Task) -> Iterator[Diagnostic]:
    if task.tree is None:
        yield Diagnostic(("path",), "needs a task with a tree. Remove it.")
        return
    for index, name in enumerate(path):
        if name not in task.tree.nodes:
            fix = did_you_mean(name, task.tree.nodes) or " Use a name from its `nodes`."
            yield Diagnostic(("path", index), f"{quoted(name)} is not a node of this task's tree.{fix}")


def _fact_diagnostics(expected: Expectation, facts: Mapping[str, Fact]) -> Iterator[Diagnostic]:
    missing = expected.missing or []
    named: list[tuple[Place, str]] = [(("missing",), name) for name in missing]
    named += [(("facts", name), name) for name in expected.facts]
    for place, name in named:
        if name not in facts:
            fix = did_you_mean(name, facts) or " Use an info_name."
            yield Diagnostic(place, f"{quoted(name)} is not a fact of this task.{fix}")
    for name, wanted in expected.facts.items():
        if name not in facts or None in options(wanted):
            continue
        if name in missing:
            yield Diagnostic(("facts", name), "is also expected to be missing. Remove one of the two.")
        elif cause := _why_invalid(wanted, partial(_field_diagnostic, facts[name].as_parameters(), "value")):
            yield Diagnostic(("facts", name), f"can never hold: {cause}. Write a value of this fact's type.")


def _data_diagnostics(expected: Expectation, task: Task) -> Iterator[Diagnostic]:
    if (schema := task.output_schema) is None:
        yield Diagnostic(("data",), "needs a task with an output_schema. Add one, or remove this.")
        return
    if expected.outcome in ("question", "message") and not task.tree:
        yield Diagnostic(("data",), f"comes with a draft, and a {expected.outcome} has none. Remove one of the two.")
    fields = schema.get("properties", {})
    # The other keywords judge the whole object, of which a case may give only a part.
    partly = {key: schema[key] for key in _FIELD_KEYWORDS if key in schema}
    for name, wanted in expected.data.items():
        may_be_absent = None in options(wanted) and name not in required_names(schema)
        if fields and name not in fields and not any(schema.get(key) not in (None, False) for key in _MORE_FIELDS):
            fix = did_you_mean(name, fields) or " Add it there."
            yield Diagnostic(("data", name), f"{quoted(name)} is not a field of the output_schema.{fix}")
        elif not may_be_absent and (cause := _why_invalid(wanted, partial(_field_diagnostic, partly, name))):
            yield Diagnostic(("data", name), f"can never hold: {cause}. Write a value that fits the output_schema.")


def _field_diagnostic(schema: Mapping[str, Any], name: str, value: Any) -> str | None:
    diagnostic = argument_diagnostic(schema, {name: value})
    return diagnostic and diagnostic.removeprefix(f"{name}: ").rstrip(".")


def _why_invalid(wanted: Any, diagnostic: Callable[[Any], str | None]) -> str | None:
    """Says why none of the values that would pass is valid, or returns None if one is."""
    causes = [diagnostic(option) and diagnostic(_with_numbers(option)) for option in options(wanted)]
    if not causes:
        return "any_of is empty"
    return causes[0] if all(causes) else None


def _with_numbers(value: Any) -> Any:
    """YAML keeps 12.50 and long numbers as text."""
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    if isinstance(value, str) and is_number_kept_as_text(value):
        with suppress(ValueError):
            return jsontext.loads(value)
    return value
