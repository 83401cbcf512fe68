"""Runs a case through the strategy, the validation and the one repair that a worker would use. No tool is run."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pydantic import BaseModel

from errandry.conversation.calls import Model, ModelError, Strategy, UnusableReply
from errandry.conversation.context import Repair, TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.checks import Check, checks, task_checks
from errandry.evaluation.contexts import with_times
from errandry.evaluation.model import Case
from errandry.evaluation.replay import Mismatch, Replay, draft_after
from errandry.formats import jsontext
from errandry.formats.text import storable
from errandry.replies.tags import parse
from errandry.replies.tags import vocabulary as tag
from errandry.replies.validation import InvalidReply, ValidReply, validate_reply
from errandry.strategies import answer
from errandry.tasks.facts import task_infos
from errandry.tasks.model import Task
from errandry.tasks.parts import Info

_SUMMED = ("checks", "calls", "input_tokens", "output_tokens", "seconds", "answers")
_SHOWN = ("message", "title", "draft", "tool", "arguments")


class MeteredModel(Model, Protocol):
    usage: dict[str, int] | None
    calls: list[dict[str, Any]]

    def shrink(self) -> None: ...


class CaseResult(BaseModel):
    """`replies` are the raw tagged replies: two if the first needed repair. Tokens are None if not reported.

    `answers` are what the model wrote in each call, and `facts` are the checked facts after the turn. The fields that
    have a default are absent from older files. A tree's case has several `turns`: `replies` are then the last one's,
    and `edges` are the indexes of those that any of its walks took.
    """

    case: str
    expected: str | None
    outcome: str | None
    error: str | None
    checks: list[Check]
    replies: list[str]
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    seconds: float
    facts: dict[str, Any] = {}
    data: dict[str, Any] | None = None
    answers: list[str] = []
    fingerprint: str = ""
    turns: int = 1
    path: list[str] = []
    edges: list[int] = []
    reply: dict[str, Any] | None = None
    """The last turn's `message`, `title`, `draft`, `tool` and `arguments`."""

    @property
    def passed(self) -> bool:
        return self.error is None and all(check.passed for check in self.checks)


class EvalRun(BaseModel):
    task: str
    task_version: str
    model: str
    strategy: Strategy
    results: list[CaseResult]


@dataclass(frozen=True, slots=True)
class Turn:
    """How a turn ended. `raw` has a tagged reply for each attempt. A turn that failed changes no `facts`."""

    reply: ValidReply | InvalidReply
    raw: list[str]
    facts: Mapping[str, Any]
    state: Mapping[str, Any]
    edges: set[int]
    sources: Sequence[str] = ()


class _BufferedOutput:
    """Keeps the state as the store would: what is committed outlives the attempt."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.parts: list[str] = []
        self.state = state
        self.edges: set[int] = set()

    def write(self, text: str) -> None:
        self.parts.append(text)

    async def checkpoint(self, state: Mapping[str, Any] | None, events: Sequence[Mapping[str, Any]]) -> None:
        if state is not None:
            self.state = _stored(state)
            self.edges.update(map(int, state.get("taken", ())))


async def run_case(
    case: Case,
    context: TurnContext,
    strategy: Strategy,
    new_model: Callable[[], MeteredModel],
    call_limit: int,
    look_up: Callable[[TurnContext, Model], Awaitable[TurnContext]],
) -> CaseResult:
    """Raises `ModelError` if the model cannot be reached or refuses, since that says nothing about the task.

    `call_limit` is the number of tool calls that one message may cause. `look_up` adds the excerpts.
    """
    started = time.monotonic()
    models: list[MeteredModel] = []
    turns: list[Turn] = []

    async def take_turn(context: TurnContext) -> Turn:
        models.append(new_model())
        context = await look_up(context, models[-1])
        turns.append(await run_turn(context, strategy, models[-1]))
        return turns[-1]

    if context.task.tree:
        replay = Replay(context, call_limit)
        ending, draft = await _replayed(case, replay, take_turn), replay.context.draft
    else:
        ending = (await take_turn(context)).reply
        draft = draft_after(ending, context.draft) if isinstance(ending, ValidReply) else context.draft
    reply = ending if isinstance(ending, ValidReply) else None
    last = turns[-1] if turns else Turn(ending, [""], {}, {}, set())
    path = [step["node"] for step in last.state.get("path", ())]
    calls = [call for model in models for call in model.calls]
    return CaseResult(
        case=case.id,
        expected=case.expect.outcome,
        outcome=reply.outcome if reply else None,
        error=f"{ending.code}: {ending.detail}" if isinstance(ending, InvalidReply) else None,
        checks=list(
            checks(case.expect, reply, _missing(case, context.task, last), last.facts, draft, path, last.sources)
        ),
        replies=last.raw,
        calls=len(calls),
        input_tokens=_tokens(models, "input_tokens"),
        output_tokens=_tokens(models, "output_tokens"),
        seconds=round(time.monotonic() - started, 3),
        facts=dict(last.facts),
        data=dict(draft.data) if draft and draft.data is not None else None,
        answers=[_answer(call) for call in calls],
        turns=max(len(turns), 1),
        path=path,
        edges=sorted({edge for turn in turns for edge in turn.edges}),
        reply={name: getattr(reply, name) for name in _SHOWN} if reply else None,
    )


def with_choice(
    result: CaseResult | None, case: Case, task: str | None, model: MeteredModel, seconds: float
) -> CaseResult:
    """Adds an assistant's choice, which called `model`, to the `result` of its turn. That is None if none was run."""
    choice = CaseResult(
        case=case.id,
        expected=case.expect.outcome,
        outcome=None,
        error=None,
        checks=list(task_checks(case.expect, task)),
        replies=[],
        calls=len(model.calls),
        input_tokens=_tokens([model], "input_tokens"),
        output_tokens=_tokens([model], "output_tokens"),
        seconds=round(seconds, 3),
        answers=[_answer(call) for call in model.calls],
    )
    if result is None:
        return choice
    pairs = {name: (getattr(choice, name), getattr(result, name)) for name in _SUMMED}
    return result.model_copy(update={name: None if None in pair else pair[0] + pair[1] for name, pair in pairs.items()})


async def _replayed(
    case: Case, replay: Replay, take_turn: Callable[[TurnContext], Awaitable[Turn]]
) -> ValidReply | InvalidReply:
    """Returns the last turn's reply, or why the replay stopped."""
    try:
        for index, context in replay.turns(with_times(case)):
            turn = await take_turn(context)
            if isinstance(turn.reply, InvalidReply):
                return replace(turn.reply, detail=f"The turn after messages[{index}] failed. {turn.reply.detail}")
            replay.complete(turn.reply, turn.state, turn.facts)
    except Mismatch as mismatch:
        return InvalidReply("case_mismatch", str(mismatch))
    return turn.reply


async def run_turn(context: TurnContext, strategy: Strategy, model: MeteredModel) -> Turn:
    output = _BufferedOutput(context.state)
    first = await _attempt(context, strategy, model, output)
    if isinstance(first.reply, ValidReply) or not first.reply.repairable:
        return first
    second = await _attempt(replace(context, repair=Repair(first.raw[0], first.reply.detail)), strategy, model, output)
    return replace(second, raw=first.raw + second.raw)


async def _attempt(
    context: TurnContext, strategy: Strategy, model: MeteredModel, output: _BufferedOutput, shrunk: bool = False
) -> Turn:
    output.parts, facts, sources = [], context.facts, []
    try:
        ending = await answer(replace(context, state=output.state), strategy, model, output)
        has_draft = context.draft is not None
        validation = validate_reply("".join(output.parts), ending.finish, context.tools, has_draft, context.task)
        if isinstance(validation, ValidReply):
            await output.checkpoint(ending.state, ())
            facts = facts if ending.facts is None else _stored(ending.facts)
            sources = [source["title"] for source in ending.sources or ()]
    except UnusableReply as error:
        output.parts, validation = [error.reply], InvalidReply(error.code, error.detail)
    except ErrandryError as error:
        if stops_the_run(error):
            raise
        if isinstance(error, ModelError) and error.kind == "overflow" and not shrunk:
            model.shrink()
            return await _attempt(context, strategy, model, output, shrunk=True)
        validation = InvalidReply(error.code, error.detail, repairable=False)
    return Turn(validation, [storable("".join(output.parts))], facts, output.state, output.edges, sources)


def stops_the_run(error: ErrandryError) -> bool:
    """Whether the model cannot be reached or refuses, which says nothing about the task."""
    return isinstance(error, ModelError) and error.kind in ("unavailable", "fatal")


def _stored(value: Mapping[str, Any]) -> jsontext.Json:
    """A copy that has been through JSON, as all that a worker reads has."""
    return dict(jsontext.loads(jsontext.dumps(value)))


def _tokens(models: Sequence[MeteredModel], kind: str) -> int | None:
    counts = [(model.usage or {}).get(kind) for model in models if model.calls]
    return None if None in counts else sum(filter(None, counts))


def _missing(case: Case, task: Task, turn: Turn) -> list[str]:
    """A required fact is missing if the reply flags it, or if code asks a question while it has no value.

    No strategy has to flag an optional fact, so one counts only if the case names it and it has no value.
    """
    flags = parse(turn.raw[-1], typed=task.is_typed).flags
    asks = isinstance(turn.reply, ValidReply) and turn.reply.outcome == "question"
    # A tree writes no flags, and a question about a value that does not fit flags only that fact.
    goes_by_values = asks and bool(task.tree or (task.is_typed and flags))

    def is_missing(info: Info) -> bool:
        has_value, flag = info.info_name in turn.facts, flags.get(tag.MISSING + info.tag)
        if not info.required:
            return info.info_name in (case.expect.missing or ()) and not has_value
        return flag in tag.YES if flag else goes_by_values and not has_value

    return [info.info_name for info in task_infos(task) if is_missing(info)]


def _answer(call: Mapping[str, Any]) -> str:
    """A call's text, then a line for each of its native tool calls."""
    native = [f"{each['name']}({each['arguments']})" for each in call.get("tool_calls", ())]
    return storable("\n".join(filter(None, [call["reply"], *native])))
