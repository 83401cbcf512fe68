"""Runs a case through the strategy, the validation and the one repair that a worker would use. No tool is run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pydantic import BaseModel

from errandry.conversation.calls import Model, ModelError, Strategy, UnusableReply
from errandry.conversation.context import Repair, TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.cases import Case
from errandry.evaluation.checks import Check, checks
from errandry.formats.text import storable
from errandry.replies.tags import parse
from errandry.replies.tags import vocabulary as tag
from errandry.replies.validation import InvalidReply, ValidReply, validate_reply
from errandry.strategies import answer
from errandry.tasks.model import Task
from errandry.tasks.parts import Info


class MeteredModel(Model, Protocol):
    usage: dict[str, int] | None
    calls: list[dict[str, Any]]

    def shrink(self) -> None: ...


class CaseResult(BaseModel):
    """`replies` are the raw tagged replies: two if the first needed repair. Tokens are None if not reported.

    `answers` are what the model wrote in each call, and `facts` are the checked facts after the turn. The fields that
    have a default are absent from older files.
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

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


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


class _BufferedOutput:
    def __init__(self) -> None:
        self.parts: list[str] = []

    def write(self, text: str) -> None:
        self.parts.append(text)

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        """Stores nothing, since a case is a single turn."""


async def run_case(case: Case, context: TurnContext, strategy: Strategy, model: MeteredModel) -> CaseResult:
    """Raises `ModelError` if the model cannot be reached or refuses, since that says nothing about the task."""
    started = time.monotonic()
    turn = await run_turn(context, strategy, model)
    validation = turn.reply
    reply = validation if isinstance(validation, ValidReply) else None
    usage = model.usage or ({} if model.calls else {"input_tokens": 0, "output_tokens": 0})
    return CaseResult(
        case=case.id,
        expected=case.expect.outcome,
        outcome=reply.outcome if reply else None,
        error=f"{validation.code}: {validation.detail}" if isinstance(validation, InvalidReply) else None,
        checks=list(checks(case.expect, reply, _missing(case, context.task, turn), turn.facts)),
        replies=turn.raw,
        calls=len(model.calls),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        seconds=round(time.monotonic() - started, 3),
        facts=dict(turn.facts),
        data=reply.data if reply else None,
        answers=[_answer(call) for call in model.calls],
    )


async def run_turn(context: TurnContext, strategy: Strategy, model: MeteredModel) -> Turn:
    first = await _attempt(context, strategy, model)
    if isinstance(first.reply, ValidReply) or not first.reply.repairable:
        return first
    second = await _attempt(replace(context, repair=Repair(first.raw[0], first.reply.detail)), strategy, model)
    return replace(second, raw=first.raw + second.raw)


async def _attempt(context: TurnContext, strategy: Strategy, model: MeteredModel, shrunk: bool = False) -> Turn:
    output, facts = _BufferedOutput(), context.facts
    try:
        ending = await answer(context, strategy, model, output)
        has_draft = context.draft is not None
        validation = validate_reply("".join(output.parts), ending.finish, context.tools, has_draft, context.task)
        if isinstance(validation, ValidReply) and ending.facts is not None:
            facts = ending.facts
    except UnusableReply as error:
        output.parts, validation = [error.reply], InvalidReply(error.code, error.detail)
    except ErrandryError as error:
        kind = error.kind if isinstance(error, ModelError) else None
        if kind in ("unavailable", "fatal"):
            raise
        if kind == "overflow" and not shrunk:
            model.shrink()
            return await _attempt(context, strategy, model, shrunk=True)
        validation = InvalidReply(error.code, error.detail, repairable=False)
    return Turn(validation, [storable("".join(output.parts))], facts)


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

    return [info.info_name for info in task.infos_to_extract if is_missing(info)]


def _answer(call: Mapping[str, Any]) -> str:
    """A call's text, then a line for each of its native tool calls."""
    native = [f"{each['name']}({each['arguments']})" for each in call.get("tool_calls", ())]
    return storable("\n".join(filter(None, [call["reply"], *native])))
