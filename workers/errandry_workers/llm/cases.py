"""One case of a run, from its claim to its stored result. It gives way to turns, and runs no tool."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from errandry.conversation.attachments import needs_lookup
from errandry.conversation.calls import Model, ModelError, Strategy
from errandry.conversation.context import TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.case_checks import expects_unread_facts
from errandry.evaluation.judging import Judge
from errandry.evaluation.model import Member
from errandry.evaluation.runs import CaseResult
from errandry.evaluation.saved import fitted
from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.llm.session import ModelSession
from errandry.store import case_runs, catalog
from errandry.strategies.assistant.ranking import Ranking
from errandry.tasks.model import Task
from errandry_workers import reports
from errandry_workers.claims import Claim
from errandry_workers.llm.spare_slots import SpareSlots, Step
from errandry_workers.llm.turns import Turns
from errandry_workers.worker import WorkFailed

_MOST_SHOWN_CHARS = 10_000
_CASE_ERRORS = ("invalid_case", "too_costly", "deadline_exceeded")
"""These fail one case. Any other would fail them all, and so ends the run."""


class _Verdict(NamedTuple):
    passed: bool
    result: Json


async def run_next_case(turns: Turns, slots: SpareSlots, run_id: str) -> None:
    claim_job = partial(case_runs.claim, turns.worker.db, run_id, turns.worker.lease_s)
    await slots.run(run_id, claim_job, partial(_Step, turns))


class _Step(Step[_Verdict]):
    """A case's `Surroundings`. It has no fallback, since that one's replies would be taken for the model's."""

    def __init__(self, turns: Turns, claim: Claim, row: Json) -> None:
        super().__init__(turns.worker, claim, row)
        self._turns, self._models = turns, turns.models
        self._is_own = {each["version"]: each["own"] for each in (*row["members"], row)}
        self._owner = {"tenant": row["tenant"], "conversation_id": claim.subject, "documents": 0}
        reports.describe(tenant=row["tenant"], task=row["task"], conversation=None, job="cases")

    async def work(self) -> _Verdict:
        return _verdict(await self._judge())

    async def finish(self, result: _Verdict) -> None:
        await self.worker.retry(lambda: case_runs.finish(self.worker.db, self.claim.subject, self.row, *result))
        reports.done("ran a case")

    async def fail(self, error: ErrandryError) -> None:
        if error.code in _CASE_ERRORS and not isinstance(error, ModelError):
            await self.finish(_Verdict(False, {"error": {"code": error.code, "detail": error.detail}}))
            return
        worker, claim = self.worker, self.claim
        wait_s = (error.retry_after or 0) if isinstance(error, ModelError) and error.kind != "fatal" else None
        if await worker.retry(lambda: case_runs.fail(worker.db, claim.subject, claim.number, error, wait_s)):
            raise WorkFailed(error.code)
        reports.will_retry(error.code)

    async def prepare(self, task: Task) -> Strategy:
        name = self._model_of(task)
        endpoint = self._models.endpoints[name]
        await endpoint.prepare()
        if cap := endpoint.profile.max_concurrent_calls:
            await self._models.permits.take_spare(self.claim, name, cap)
        return endpoint.profile.strategy

    def session(self, task: Task) -> ModelSession:
        name = self._model_of(task)
        return self.open_session(name, self._models.endpoints[name])

    async def look_up(self, context: TurnContext, model: Model) -> TurnContext:
        await asyncio.sleep(0)  # A tree's replay may go through many turns that call no model.
        if not needs_lookup(context):
            return context
        owner = self._owner | {"own_task": self._is_own[context.task.version]}
        profile = self.worker.settings.profile(context.task.model)
        return await self._turns.libraries.look_up(context, owner, profile, model)

    async def rank(self, tasks: Sequence[Task], message: str) -> Ranking:
        await asyncio.sleep(0)
        return await self._turns.choices.rank(tasks, message)

    async def _judge(self) -> CaseResult:
        settings, own = self.worker.settings, await self._member(self.row["version"])
        served = [await self._member(each["version"]) for each in self.row["members"]]
        members = {member.task.name_for_system: member for member in served}
        case = fitted(self.row["content"], own, members)
        expected = members.get(case.expect.task or "", own).task
        if expects_unread_facts(case, expected, settings.profile(expected.model).strategy):
            fix = "Give one a `type`, or do not expect facts."
            raise ErrandryError("invalid_case", f"expect.facts: this model reads facts only if one is typed. {fix}")
        return await Judge(own, members, settings, self).run(case)

    async def _member(self, version: str) -> Member:
        db = self.worker.db
        task = await catalog.task_version(db, version)
        names = tuple(task.tool_names)
        tools = await catalog.tool_specs(db, self.row["tenant"], names, self._is_own[version]) if names else []
        if missing := set(names) - {spec.name for spec in tools}:
            detail = (
                f"The tool {quoted(min(missing))} is not in service, or not granted to this tenant. Ask the operator."
            )
            raise ErrandryError("tool_unavailable", detail)
        return Member(task, tools)

    def _model_of(self, task: Task) -> str:
        return self._models.names(task.model)[0]


def _verdict(result: CaseResult) -> _Verdict:
    code, _, detail = (result.error or "").partition(": ")
    checks = [check.model_dump(exclude={"detail"}) for check in result.checks]
    error = {"code": code, "detail": detail} if code else None
    reply = result.reply and {name: _shortened(value) for name, value in result.reply.items()}
    checks = [check | {"got": _shortened(check["got"])} for check in checks]
    return _Verdict(result.passed, {"checks": checks, "reply": reply, "error": error})


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: item if len(text := jsontext.spaced(item)) <= _MOST_SHOWN_CHARS else _shortened(text)
            for name, item in value.items()
        }
    return value[:_MOST_SHOWN_CHARS] + "…" if isinstance(value, str) and len(value) > _MOST_SHOWN_CHARS else value
