"""One case of a run, from its claim to its stored result. It gives way to turns, and runs no tool."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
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
from errandry.runtime.isolation import Crowded
from errandry.store import Unavailable, case_runs, catalog, jobs, tenants
from errandry.strategies.assistant.ranking import Ranking
from errandry.tasks.model import Task
from errandry_workers import reports
from errandry_workers.claims import Claim, Stopped
from errandry_workers.llm.spare_slots import PUT_OFF_S, SpareSlots
from errandry_workers.llm.turns import Turns
from errandry_workers.worker import WorkFailed

_MOST_SHOWN_CHARS = 10_000
_CASE_ERRORS = ("invalid_case", "too_costly", "deadline_exceeded")
"""These fail one case. Any other would fail them all, and so ends the run."""

logger = logging.getLogger(__name__)


class _Verdict(NamedTuple):
    passed: bool
    result: Json


async def run_next_case(turns: Turns, slots: SpareSlots, run_id: str) -> None:
    worker, db = turns.worker, turns.worker.db
    if not slots.has_room:
        return
    with worker.claim(run_id) as claim:
        row = await worker.retry(lambda: case_runs.claim(db, run_id, worker.lease_s))
        if row is None:
            return
        claim.number = row["claim"]
        reports.describe(tenant=row["tenant"], task=row["task"], conversation=None, job="cases")
        step = _Step(turns, claim, row)
        with slots.held_by(claim):
            ending = await step.run()
        await step.record_usage()
        if isinstance(ending, Stopped):
            await worker.retry(lambda: jobs.put_off(db, run_id, "llm", claim.number, PUT_OFF_S))
        elif isinstance(ending, ErrandryError):
            may_pass = isinstance(ending, ModelError) and ending.kind != "fatal"
            wait_s = (getattr(ending, "retry_after", None) or 0) if may_pass else None
            if await worker.retry(lambda: case_runs.fail(db, run_id, claim.number, ending, wait_s)):
                raise WorkFailed(ending.code)
            reports.will_retry(ending.code)
        else:
            await worker.retry(lambda: case_runs.finish(db, run_id, row, *ending))
            reports.done("ran a case")


class _Step:
    """A case's `Surroundings`. It has no fallback, since that one's replies would be taken for the model's."""

    def __init__(self, turns: Turns, claim: Claim, row: Json) -> None:
        self._turns, self._claim, self._row = turns, claim, row
        self._worker, self._models = turns.worker, turns.models
        self._is_own = {each["version"]: each["own"] for each in (*row["members"], row)}
        self._owner = {"tenant": row["tenant"], "conversation_id": claim.subject, "documents": 0}
        self._sessions: list[tuple[str, ModelSession]] = []

    async def run(self) -> _Verdict | ErrandryError | Stopped:
        seconds = self._worker.settings.limits.turn_s
        try:
            async with self._claim.stoppable(seconds):
                return _verdict(await self._worker.isolated(self._owner, self._judge()))
        except Stopped as stopped:
            if stopped.reason != "deadline" or not self._sessions:
                return stopped
            failure = ErrandryError("deadline_exceeded", f"The case took more than {seconds:g} s (limits.turn_s).")
        except (Crowded, Unavailable):
            return Stopped("draining")
        except ErrandryError as error:
            failure = error
        except Exception:
            logger.exception("The case broke")
            failure = ErrandryError("internal_error", "An unexpected error. See the llm worker's log.")
        if isinstance(failure, ModelError) or failure.code not in _CASE_ERRORS:
            return failure
        return _Verdict(False, {"error": {"code": failure.code, "detail": failure.detail}})

    async def record_usage(self) -> None:
        """Tried once, since a second try could count it twice."""
        with suppress(Unavailable):
            for model, session in self._sessions:
                if session.calls:
                    await tenants.add_usage(
                        self._worker.db, self._row["tenant"], self._row["task"], model, session.spent()
                    )

    async def prepare(self, task: Task) -> Strategy:
        name = self._model_of(task)
        endpoint = self._models.endpoints[name]
        await endpoint.prepare()
        if cap := endpoint.profile.max_concurrent_calls:
            await self._models.permits.take_spare(self._claim, name, cap)
        return endpoint.profile.strategy

    def session(self, task: Task) -> ModelSession:
        name = self._model_of(task)
        self._sessions.append((name, session := ModelSession(self._models.endpoints[name])))
        return session

    async def look_up(self, context: TurnContext, model: Model) -> TurnContext:
        await asyncio.sleep(0)  # A tree's replay may go through many turns that call no model.
        if not needs_lookup(context):
            return context
        owner = self._owner | {"own_task": self._is_own[context.task.version]}
        profile = self._worker.settings.profile(context.task.model)
        return await self._turns.libraries.look_up(context, owner, profile, model)

    async def rank(self, tasks: Sequence[Task], message: str) -> Ranking:
        await asyncio.sleep(0)
        return await self._turns.choices.rank(tasks, message)

    async def _judge(self) -> CaseResult:
        settings, own = self._worker.settings, await self._member(self._row["version"])
        served = [await self._member(each["version"]) for each in self._row["members"]]
        members = {member.task.name_for_system: member for member in served}
        case = fitted(self._row["content"], own, members)
        expected = members.get(case.expect.task or "", own).task
        if expects_unread_facts(case, expected, settings.profile(expected.model).strategy):
            fix = "Give one a `type`, or do not expect facts."
            raise ErrandryError("invalid_case", f"expect.facts: this model reads facts only if one is typed. {fix}")
        return await Judge(own, members, settings, self).run(case)

    async def _member(self, version: str) -> Member:
        db = self._worker.db
        task = await catalog.task_version(db, version)
        names = tuple(task.tool_names)
        tools = await catalog.tool_specs(db, self._row["tenant"], names, self._is_own[version]) if names else []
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
