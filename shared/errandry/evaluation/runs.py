"""Runs a case through the strategy, the judge and the one repair that a worker would use. No tool is run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from errandry.calls import Model, ModelError, Strategy
from errandry.errors import ErrandryError
from errandry.evaluation.cases import Case
from errandry.evaluation.checks import Check, checks
from errandry.situation import Repair, Situation
from errandry.strategies import answer
from errandry.tags import parse
from errandry.tags import vocabulary as tag
from errandry.text import read_text, storable
from errandry.verdicts import Accepted, Rejected, judge

_MAX_RUN_BYTES = 200_000_000


class MeteredModel(Model, Protocol):
    usage: dict[str, int] | None
    calls: list[dict[str, Any]]

    def shrink(self) -> None: ...


class Result(BaseModel):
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


class Run(BaseModel):
    task: str
    task_version: str
    model: str
    strategy: Strategy
    results: list[Result]


class _Page:
    def __init__(self) -> None:
        self.parts: list[str] = []

    def write(self, text: str) -> None:
        self.parts.append(text)

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        """A case is one turn, so nothing has to outlive it."""


async def run_case(case: Case, situation: Situation, strategy: Strategy, model: MeteredModel) -> Result:
    """Raises `ModelError` if the model cannot be reached or refuses, since that says nothing about the task."""
    started = time.monotonic()
    replies: list[str] = []
    verdict = await _attempt(situation, strategy, model, replies)
    if isinstance(verdict, Rejected) and verdict.repairable:
        repair = Repair(replies[-1], verdict.detail)
        verdict = await _attempt(replace(situation, repair=repair), strategy, model, replies)
    reply = verdict if isinstance(verdict, Accepted) else None
    flags = parse(replies[-1]).flags
    facts = situation.task.infos_to_extract
    missing = [info.info_name for info in facts if flags.get(tag.MISSING + info.tag) in tag.YES]
    usage = model.usage or ({} if model.calls else {"input_tokens": 0, "output_tokens": 0})
    return Result(
        case=case.id,
        expected=case.expect.outcome,
        outcome=reply.outcome if reply else None,
        error=f"{verdict.code}: {verdict.detail}" if isinstance(verdict, Rejected) else None,
        checks=list(checks(case.expect, reply, missing)),
        replies=replies,
        calls=len(model.calls),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        seconds=round(time.monotonic() - started, 3),
    )


def load_run(path: Path) -> Run:
    try:
        return Run.model_validate_json(read_text(path, _MAX_RUN_BYTES))
    except ValidationError:
        raise ErrandryError("invalid_run", f"{path} is not a saved run. Make one with --save.") from None


async def _attempt(
    situation: Situation, strategy: Strategy, model: MeteredModel, replies: list[str], shrunk: bool = False
) -> Accepted | Rejected:
    page = _Page()
    try:
        ending = await answer(situation, strategy, model, page)
        verdict = judge("".join(page.parts), ending.finish, situation.tools, situation.draft is not None)
    except ErrandryError as error:
        kind = error.kind if isinstance(error, ModelError) else None
        if kind in ("unavailable", "fatal"):
            raise
        if kind == "overflow" and not shrunk:
            model.shrink()
            return await _attempt(situation, strategy, model, replies, shrunk=True)
        verdict = Rejected(error.code, error.detail, repairable=False)
    replies.append(storable("".join(page.parts)))
    return verdict
