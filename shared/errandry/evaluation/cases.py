"""A case is a conversation so far, and what the next reply should be."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from errandry.calls import Fate, ToolCall
from errandry.documents import Document, read_document
from errandry.errors import ErrandryError
from errandry.faults import Fault, did_you_mean, listing, quoted, storage_faults, validation_faults
from errandry.situation import Draft, Entry, Situation, ToolSpec, User
from errandry.tasks.actions import Instruction, resolve_action
from errandry.tasks.forms import check_inputs
from errandry.tasks.model import Task
from errandry.text import read_text

MAX_CASES_BYTES = 10_000_000
SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")

Wordings = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class CaseMessage(_Part):
    role: Literal["user", "assistant", "tool"]
    text: str = Field("", validation_alias=AliasChoices("text", "content"))
    action: str | None = None
    transcribed: bool = False
    tool: str | None = None
    arguments: dict[str, Any] = {}
    status: Fate = "succeeded"
    title: str | None = None
    draft: str | None = None


class CaseUser(_Part):
    name: str | None = None
    company_knowledge: str | None = None
    language: str | None = None


class Expectation(_Part):
    """Only what is written is checked. An argument written as `{any_of: [...]}` may be any of those values."""

    outcome: Literal["question", "approval", "draft", "message"] | None = None
    missing: list[str] | None = None
    tool: str | None = None
    arguments: dict[str, Any] = {}
    contains: list[Wordings] = []
    excludes: list[Annotated[str, Field(min_length=1)]] = []


class Case(_Part):
    id: str = Field(min_length=1, max_length=200)
    messages: list[CaseMessage] = Field(min_length=1)
    user: CaseUser = CaseUser()
    inputs: dict[str, Any] = {}
    now: datetime | None = None
    expect: Expectation


def load_cases(path: Path, task: Task) -> list[Case]:
    """Reads a list of cases in JSON or YAML, or one case a line. Raises `invalid_cases`."""
    document = _read_lines(path) if path.suffix.lower() == ".jsonl" else read_document(path, MAX_CASES_BYTES)
    faults = document.faults + storage_faults(document.value)
    try:
        cases = TypeAdapter(Annotated[list[Case], Field(min_length=1)]).validate_python(document.value)
        faults += _faults(cases, task)
    except ValidationError as error:
        faults += validation_faults(error, document.value)
    if faults:
        raise ErrandryError("invalid_cases", listing(document.report(faults)))
    return list(cases)


def situation_of(case: Case, task: Task, tools: Sequence[ToolSpec], persona: str) -> Situation:
    """What a worker would know had the conversation been imported: nothing is carried over from earlier turns."""
    history: list[Entry] = []
    draft, call, exchange = None, None, 0
    for message in case.messages:
        text, version = message.text, None
        exchange += message.role == "user"
        if message.action:
            instruction = resolve_action(task, message.action, message.arguments, draft, case.user.language)
            if not isinstance(instruction, Instruction):
                raise ErrandryError("invalid_action", f"{quoted(message.action)} opens another task. Test that one.")
            text = instruction.text
        if message.draft is not None:
            version = draft.version + 1 if draft else 1
            draft = Draft(version, message.title, message.draft)
        if message.tool:
            call = ToolCall(f"call_{len(history)}", message.tool, message.arguments)
        own_call = call if message.tool or message.role == "tool" else None
        status = message.status if message.role == "tool" else None
        history.append(
            Entry(message.role, text, max(exchange, 1), message.action, message.transcribed, own_call, status, version)
        )
    now = case.now or datetime.now(UTC)
    return Situation(
        task=task,
        history=[entry for entry in history if entry.exchange >= exchange - task.max_history_entries],
        now=now if now.tzinfo else now.replace(tzinfo=UTC),
        persona=persona,
        tools=tools,
        user=User(**case.user.model_dump()),
        inputs=check_inputs(task, case.inputs, case.user.language),
        language=case.user.language,
        draft=draft,
    )


def _read_lines(path: Path) -> Document:
    values: list[Any] = []
    lines: dict[tuple[str | int, ...], int] = {}
    for number, line in enumerate(read_text(path, MAX_CASES_BYTES).split("\n"), 1):
        if line.strip():
            lines[(len(values),)] = number
            try:
                values.append(json.loads(line))
            except (ValueError, RecursionError):
                raise ErrandryError("invalid_cases", f"{path}:{number}: is not JSON. Write one case a line.") from None
    return Document(path, values, lines, [])


def _faults(cases: Sequence[Case], task: Task) -> Iterator[Fault]:
    facts, ids = [info.info_name for info in task.infos_to_extract], set()
    for index, case in enumerate(cases):
        if case.id in ids:
            yield Fault((index, "id"), f"{quoted(case.id)} is also another case's. Rename one.")
        ids.add(case.id)
        if not case.expect.model_dump(exclude_defaults=True):
            yield Fault((index, "expect"), "expects nothing, so it cannot fail. Add an outcome.")
        if case.messages[-1].role == "assistant":
            yield Fault((index, "messages"), "ends with the assistant. End with what it should answer.")
        for name in case.expect.missing or ():
            if name not in facts:
                cure = did_you_mean(name, facts) or " Use an info_name."
                yield Fault((index, "expect", "missing"), f"{quoted(name)} is not a fact of this task.{cure}")
        if (tool := case.expect.tool) and tool not in task.tool_names:
            cure = did_you_mean(tool, task.tool_names) or " Add it to the task."
            yield Fault((index, "expect", "tool"), f"{quoted(tool)} is not a tool of this task.{cure}")
        try:
            situation_of(case, task, (), "")
        except ErrandryError as error:
            yield Fault((index,), error.detail)
