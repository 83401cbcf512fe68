"""Runs a case through the strategy, the validation and the one repair that a worker would use. No tool is run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from errandry.conversation.calls import Model, ModelError, Strategy, UnusableReply
from errandry.conversation.context import Repair, TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.cases import Case
from errandry.evaluation.checks import Check, checks
from errandry.formats.text import read_text, storable
from errandry.replies.tags import parse
from errandry.replies.tags import vocabulary as tag
from errandry.replies.validation import InvalidReply, ValidReply, validate_reply
from errandry.strategies import answer

_MAX_RUN_BYTES = 200_000_000


class MeteredModel(Model, Protocol):
    usage: dict[str, int] | None
    calls: list[dict[str, Any]]

    def shrink(self) -> None: ...


class CaseResult(BaseModel):
    """`replies` are the raw tagged replies: two if the first needed repair. Tokens are None if not reported."""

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

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


class EvalRun(BaseModel):
    task: str
    task_version: str
    model: str
    strategy: Strategy
    results: list[CaseResult]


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
    validation, replies = await run_turn(context, strategy, model)
    reply = validation if isinstance(validation, ValidReply) else None
    flags = parse(replies[-1]).flags
    facts = context.task.infos_to_extract
    missing = [info.info_name for info in facts if flags.get(tag.MISSING + info.tag) in tag.YES]
    usage = model.usage or ({} if model.calls else {"input_tokens": 0, "output_tokens": 0})
    return CaseResult(
        case=case.id,
        expected=case.expect.outcome,
        outcome=reply.outcome if reply else None,
        error=f"{validation.code}: {validation.detail}" if isinstance(validation, InvalidReply) else None,
        checks=list(checks(case.expect, reply, missing)),
        replies=replies,
        calls=len(model.calls),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        seconds=round(time.monotonic() - started, 3),
    )


async def run_turn(
    context: TurnContext, strategy: Strategy, model: MeteredModel
) -> tuple[ValidReply | InvalidReply, list[str]]:
    """Returns how the turn ends, and its raw replies: two if the first needed repair."""
    replies: list[str] = []
    validation = await _attempt(context, strategy, model, replies)
    if isinstance(validation, InvalidReply) and validation.repairable:
        repair = Repair(replies[-1], validation.detail)
        validation = await _attempt(replace(context, repair=repair), strategy, model, replies)
    return validation, replies


def load_run(path: Path) -> EvalRun:
    try:
        return EvalRun.model_validate_json(read_text(path, _MAX_RUN_BYTES))
    except ValidationError:
        raise ErrandryError("invalid_run", f"{path} is not a saved run. Make one with --save.") from None


async def _attempt(
    context: TurnContext, strategy: Strategy, model: MeteredModel, replies: list[str], shrunk: bool = False
) -> ValidReply | InvalidReply:
    output = _BufferedOutput()
    try:
        ending = await answer(context, strategy, model, output)
        validation = validate_reply("".join(output.parts), ending.finish, context.tools, context.draft is not None)
    except UnusableReply as error:
        output.parts, validation = [error.reply], InvalidReply(error.code, error.detail)
    except ErrandryError as error:
        kind = error.kind if isinstance(error, ModelError) else None
        if kind in ("unavailable", "fatal"):
            raise
        if kind == "overflow" and not shrunk:
            model.shrink()
            return await _attempt(context, strategy, model, replies, shrunk=True)
        validation = InvalidReply(error.code, error.detail, repairable=False)
    replies.append(storable("".join(output.parts)))
    return validation
