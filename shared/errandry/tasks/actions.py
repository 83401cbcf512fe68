"""UI actions: buttons that send a preset message, or pass the draft to another task."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.formats.json_limits import json_diagnostic
from errandry.tasks.model import Task
from errandry.tasks.parts import Action, translated
from errandry.tasks.templates import fill, variables_in

MAX_ARGUMENT_CHARS = 2000
MAX_INSTRUCTION_CHARS = 100_000

START = Action.model_construct(name="start", label="Start", needs_draft=False)
BUILT_IN = (
    START,
    Action(name="shorter", label="Shorter", instruction="Make the draft shorter, in the same language."),
    Action(name="more_formal", label="More formal", instruction="Make the draft more formal, in the same language."),
    Action(name="translate", label="Translate", instruction="Translate the draft into {language}."),
)


class TitledText(Protocol):
    """The fields of a draft that an action reads."""

    @property
    def title(self) -> str | None: ...

    @property
    def text(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Instruction:
    """A message to send in the current conversation."""

    text: str


@dataclass(frozen=True, slots=True)
class Handoff:
    """The first message of a new conversation, on the task of that name."""

    task: str
    text: str


def task_actions(task: Task) -> dict[str, Action]:
    """The built-in actions, then the task's own, which replace those of the same name."""
    return {action.name: action for action in (*BUILT_IN, *task.actions)}


def resolve_action(
    task: Task, name: str, arguments: Mapping[str, Any] | None, draft: TitledText | None, language: str | None = None
) -> Instruction | Handoff:
    actions = task_actions(task)
    if name not in actions:
        fix = did_you_mean(name, actions) or f" Its actions are: {', '.join(actions)}."
        raise ErrandryError("unknown_action", f"This task has no action named {quoted(name)}.{fix}")
    action = actions[name]
    text = _filled(action, arguments or {}, language)
    if action.needs_draft and draft is None:
        raise ErrandryError("draft_required", f"The action {quoted(name)} works on a draft. Wait until there is one.")
    if action.task and draft:
        return Handoff(action.task, "\n\n".join(filter(None, (text, draft.title, draft.text))))
    return Instruction(text)


def _filled(action: Action, arguments: Mapping[str, Any], language: str | None) -> str:
    def refusal(problem: str) -> ErrandryError:
        return ErrandryError("invalid_action", f"The action {quoted(action.name)} {problem}")

    wanted = action.arguments
    for name in arguments:
        if name not in wanted:
            raise refusal(f"has no argument {quoted(name)}.{did_you_mean(name, wanted) or ' Leave it out.'}")
    for name in wanted:
        value = arguments.get(name)
        if type(value) not in (str, int, float, Decimal) or json_diagnostic(value) or not str(value).strip():
            raise refusal(f"needs the argument {quoted(name)}. Send it as text, under `arguments`.")
        if len(str(value)) > MAX_ARGUMENT_CHARS:
            raise refusal(f"takes {MAX_ARGUMENT_CHARS:,} characters at most as {quoted(name)}. Shorten it.")
    instruction = translated(action.instruction or "", language)
    if sum(len(str(arguments.get(name, ""))) for name in variables_in(instruction)) > MAX_INSTRUCTION_CHARS:
        raise refusal(f"would write more than {MAX_INSTRUCTION_CHARS:,} characters. Shorten its arguments.")
    return fill(instruction, arguments)
