"""A case is a conversation so far, and what the next reply should be."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, AliasChoices, ConfigDict, Field, TypeAdapter, ValidationError

from errandry.conversation.calls import CallStatus, Strategy, ToolCall
from errandry.conversation.context import CurrentDraft, Entry, ToolSpec, TurnContext, User
from errandry.conversation.history import window
from errandry.errors import ErrandryError
from errandry.evaluation.expectations import UNSAID as UNSAID
from errandry.evaluation.expectations import Expectation, expectation_diagnostics
from errandry.evaluation.tool_results import with_json_results
from errandry.formats.diagnostics import (
    Diagnostic,
    Place,
    did_you_mean,
    listing,
    quoted,
    storage_diagnostics,
    validation_diagnostics,
)
from errandry.formats.zones import checked_zone, time_zone
from errandry.tasks.actions import Instruction, resolve_action
from errandry.tasks.documents.document import Document
from errandry.tasks.documents.reading import read_document, read_json_lines
from errandry.tasks.documents.strictness import ClosedModel, coercion_diagnostics
from errandry.tasks.forms import check_inputs
from errandry.tasks.model import Task

MAX_CASES_BYTES = 10_000_000
SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


class _Part(ClosedModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class CaseMessage(_Part):
    role: Literal["user", "event", "agent", "assistant", "tool"]
    text: str = Field("", validation_alias=AliasChoices("text", "content"))
    task: str | None = Field(UNSAID, validation_alias=AliasChoices("task", "use_task"))
    action: str | None = None
    transcribed: bool = False
    tool: str | None = None
    arguments: dict[str, Any] = Field({})
    status: CallStatus | Literal["waiting"] = "succeeded"
    title: str | None = None
    draft: str | None = None
    reply: bool | None = None
    created_at: datetime | None = None

    @property
    def is_incoming(self) -> bool:
        return self.role in ("user", "event", "agent")

    @property
    def has_turn(self) -> bool:
        return self.role != "agent" if self.reply is None else self.reply


class CaseUser(_Part):
    name: str | None = None
    company_knowledge: str | None = None
    timezone: Annotated[str, AfterValidator(checked_zone)] | None = None
    language: str | None = None


class Case(_Part):
    id: str = Field(min_length=1, max_length=200)
    messages: list[CaseMessage] = Field(min_length=1)
    user: CaseUser = CaseUser()
    inputs: dict[str, Any] = Field({})
    now: datetime | None = None
    summary: str | None = None
    expect: Expectation


class Member(NamedTuple):
    """One of an assistant's tasks."""

    task: Task
    tools: Sequence[ToolSpec]


class ReadCases(NamedTuple):
    cases: list[Case]
    values: Any
    """The same as JSON, with their `x-` fields."""
    diagnostics: list[Diagnostic]


def load_cases(
    path: Path, task: Task, tools: Sequence[ToolSpec] = (), members: Mapping[str, Member] = {}
) -> list[Case]:
    """Reads a list of cases in JSON or YAML, or one case a line. Raises `invalid_cases`."""
    document, read = read_cases_file(path)
    diagnostics = read.diagnostics + [
        Diagnostic((index, *diagnostic.place), diagnostic.text)
        for index, case in enumerate(read.cases)
        for diagnostic in fit_diagnostics(case, Member(task, tools), members)
    ]
    if diagnostics:
        raise ErrandryError("invalid_cases", listing(document.report(diagnostics)))
    return read.cases


def read_cases_file(path: Path) -> tuple[Document, ReadCases]:
    document = (read_json_lines if path.suffix.lower() == ".jsonl" else read_document)(path, MAX_CASES_BYTES)
    return document, read_cases(document)


def read_cases(document: Document) -> ReadCases:
    """Finds what is wrong with the cases whatever their task."""
    diagnostics = document.diagnostics + storage_diagnostics(document.value)
    value = document.value if diagnostics else with_json_results(document)
    try:
        cases = TypeAdapter(Annotated[list[Case], Field(min_length=1)]).validate_python(value)
    except ValidationError as error:
        return ReadCases([], value, diagnostics + validation_diagnostics(error, value))
    diagnostics += coercion_diagnostics(cases, value, document.numerals)
    return ReadCases(list(cases), value, [*diagnostics, *_own_diagnostics(cases)])


def context_of(
    case: Case, task: Task, tools: Sequence[ToolSpec], persona: str, assistant: Task | None = None
) -> TurnContext:
    """The turn context that a worker would build for an imported conversation: it has no strategy state.

    A tree's has no history or draft either, since its messages are replayed. With an `assistant`, each message must
    have its `task`.
    """
    history: list[Entry] = []
    draft, other_draft, call, exchange, versions = None, None, None, 0, 0
    name = None if task == assistant else task.name_for_system
    now, zone = _clock(case)
    waiting: list[ToolCall] = []
    for message in () if task.tree else with_times(case):
        is_own, version = not assistant or message.task == name, None
        text = user_text(message, task, draft, case.user.language) if is_own else message.text
        follows_proposal = bool(history and history[-1].role == "assistant" and history[-1].call)
        awaited = (each for each in waiting if message.role == "tool" and message.tool in (None, each.name))
        late = None if follows_proposal else next(awaited, None)
        exchange += message.is_incoming or late is not None
        if message.draft is not None:
            version = versions = versions + 1
            written = CurrentDraft(version, message.title, message.draft)
            draft, other_draft = (written, other_draft) if is_own else (draft, written)
        if message.tool:
            spec = next((spec for spec in tools if spec.name == message.tool), None)
            arguments = spec.unbound(message.arguments) if spec else message.arguments
            call = ToolCall(f"call_{len(history)}", message.tool, arguments)
        if late:
            waiting.remove(late)
            call = replace(call, id=late.id) if call and message.arguments else late
        if call and message.status == "waiting" and is_own:
            waiting.append(call)
        own_call = call if message.tool or message.role == "tool" else None
        status = message.status if message.role == "tool" else None
        entry = Entry(
            message.role, text, max(exchange, 1), message.action, message.transcribed, own_call, status, version
        )
        history.append(
            replace(entry, created_at=message.created_at, has_turn=message.has_turn, task=message.task or None)
        )
    return TurnContext(
        task=task,
        history=history if assistant else window(history, task.max_history_entries or None, sys.maxsize),
        now=now,
        persona=persona,
        tools=tools,
        user=replace(User(**case.user.model_dump()), timezone=zone),
        inputs=check_inputs(assistant or task, case.inputs, case.user.language),
        language=case.user.language,
        draft=draft,
        open_calls=waiting,
        summary=case.summary,
        assistant=assistant,
        other_draft=other_draft,
    )


def with_times(case: Case) -> list[CaseMessage]:
    """If any message has a time, all get one: a reply that of the message before it, and others that of the next."""
    if not any(message.created_at for message in case.messages):
        return case.messages
    later, zone = _clock(case)
    timed: list[CaseMessage] = []
    for message in reversed(case.messages):
        later = _aware(message.created_at, zone) if message.created_at else later
        timed.append(message.model_copy(update={"created_at": later}))
    timed.reverse()
    for index, message in enumerate(case.messages):
        if index and (message.role == "assistant" or message.status == "waiting") and not message.created_at:
            timed[index] = message.model_copy(update={"created_at": timed[index - 1].created_at})
    return timed


def _clock(case: Case) -> tuple[datetime, str | None]:
    """The time of the case's last turn, and the user's zone."""
    given = case.now or case.messages[-1].created_at
    zone = case.user.timezone or (f"{given:%z}" if given and given.tzinfo else None)
    return _aware(given or datetime.now(UTC), zone), zone


def _aware(moment: datetime, zone: str | None) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=time_zone(zone or "UTC"))


def user_text(message: CaseMessage, task: Task, draft: CurrentDraft | None, language: str | None) -> str:
    """The message's text, or its action's."""
    if not message.action:
        return message.text
    instruction = resolve_action(task, message.action, message.arguments, draft, language)
    if not isinstance(instruction, Instruction):
        raise ErrandryError("invalid_action", f"{quoted(message.action)} opens another task. Test that one.")
    return instruction.text


def _own_diagnostics(cases: Sequence[Case]) -> Iterator[Diagnostic]:
    ids = set()
    for index, case in enumerate(cases):
        if case.id in ids:
            yield Diagnostic((index, "id"), f"{quoted(case.id)} is also another case's. Rename one.")
        ids.add(case.id)
        if case.messages[-1].role == "assistant":
            yield Diagnostic((index, "messages"), "ends with the assistant. End with what it should answer.")
        if case.messages[-1].status == "waiting" or not case.messages[-1].has_turn:
            fix = "End with what the assistant should answer, or give it `reply: true`."
            yield Diagnostic((index, "messages"), f"ends with a message that starts no turn. {fix}")
        now, zone = _clock(case)
        for place, message in enumerate(case.messages):
            if message.created_at and not 1970 < message.created_at.year < 9999:
                yield Diagnostic((index, "messages", place, "created_at"), "is outside the years 1971 to 9998. Fix it.")
            elif message.created_at and _aware(message.created_at, zone) > now:
                yield Diagnostic((index, "messages", place, "created_at"), "is after the case's `now`. Change one.")
        if not case.expect.model_dump(exclude_defaults=True):
            yield Diagnostic((index, "expect"), "expects nothing, so it cannot fail. Add an outcome.")


def fit_diagnostics(case: Case, own: Member, members: Mapping[str, Member]) -> Iterator[Diagnostic]:
    """What does not fit the task. An assistant's case is checked against the task that it expects."""
    tools = {spec.name: spec for member in (own, *members.values()) for spec in member.tools}
    task, task_tools = members.get(case.expect.task or "", own)
    yield from _task_diagnostics(case, own.task)
    for diagnostic in expectation_diagnostics(case.expect, task, task_tools):
        yield Diagnostic(("expect", *diagnostic.place), diagnostic.text)
    for diagnostic in _message_diagnostics(case.messages, task, tools):
        yield Diagnostic(("messages", *diagnostic.place), diagnostic.text)
    try:
        if members:  # Only the choice can tell whose an action is.
            check_inputs(own.task, case.inputs, case.user.language)
            return
        context_of(case, task, (), "")
        for message in case.messages if task.tree else ():
            # Only the replay can tell whether an action has its draft.
            user_text(message, task, CurrentDraft(1, None, ""), case.user.language)
    except ErrandryError as error:
        yield Diagnostic((), error.detail)


def expects_unread_facts(case: Case, task: Task, strategy: Strategy) -> bool:
    """`single` reads facts only for a typed task, so with another, expecting them would say nothing."""
    return strategy == "single" and bool(case.expect.facts) and not (task.is_typed or task.tree)


def _task_diagnostics(case: Case, own: Task) -> Iterator[Diagnostic]:
    named: list[tuple[Place, str | None]] = [
        (("messages", n, "task"), each.task) for n, each in enumerate(case.messages)
    ]
    for place, name in [*named, (("expect", "task"), case.expect.task)]:
        if name != UNSAID and not own.tasks:
            yield Diagnostic(place, "needs an assistant, which is a file with `tasks`. Remove it.")
        elif name and name not in own.tasks:
            fix = did_you_mean(name, own.tasks) or " Name one of its `tasks`, or write null for none."
            yield Diagnostic(place, f"{quoted(name)} is not a task of this assistant.{fix}")
    if own.tasks and case.expect.is_task_only and case.messages[-1].task != UNSAID:
        yield Diagnostic(named[-1][0], "leaves no choice to test. Remove it, or expect more than the task.")


def _message_diagnostics(
    messages: Sequence[CaseMessage], task: Task, tools: Mapping[str, ToolSpec]
) -> Iterator[Diagnostic]:
    """Fields that would be dropped, and conversations that cannot happen."""
    proposed = None
    for index, message in enumerate(messages):
        role = message.role
        is_replayed_result = role == "tool" and task.tree is not None
        needs = {
            "action": (role == "user", "the role user"),
            "transcribed": (role == "user", "the role user"),
            "text": (not message.action, "no `action`"),
            "arguments": (bool(message.action or message.tool or is_replayed_result), "a `tool` or an `action`"),
            "tool": (not message.is_incoming, "the role assistant"),
            "reply": (message.is_incoming, "the role user, event or agent"),
            "draft": (role == "assistant", "the role assistant"),
            "title": (message.draft is not None, "a `draft`"),
            "status": (role == "tool", "the role tool"),
        }
        for name in message.model_dump(exclude_defaults=True):
            if name in needs and not needs[name][0]:
                yield Diagnostic((index, name), f"belongs in a message with {needs[name][1]}. Move or remove it.")
        if is_replayed_result and message.tool and message.tool not in (*task.tool_names, *tools):
            fix = did_you_mean(message.tool, task.tool_names) or " Name one that a node calls."
            yield Diagnostic((index, "tool"), f"{quoted(message.tool)} is not a tool of this task.{fix}")
        is_overtaken = role == "user" or message.status == "superseded"
        if (
            is_overtaken
            and proposed
            and proposed in tools
            and tools[proposed].approver == "staff"
            and not tools[proposed].background
        ):
            fix = "Put the `tool` message with their decision before it."
            yield Diagnostic((index,), f"cannot come while {quoted(proposed)} waits for staff. {fix}")
        follows_proposal = index > 0 and messages[index - 1].role == "assistant" and messages[index - 1].tool
        if message.status == "waiting" and not (task.tree or follows_proposal):
            yield Diagnostic((index, "status"), "is `waiting`, but follows no proposal. Put it straight after one.")
        proposed = message.tool if role == "assistant" and not task.tree else None
