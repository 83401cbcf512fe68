"""Judges one case, for `errandry eval` and for the llm worker alike."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from errandry.conversation.calls import Model, Strategy
from errandry.conversation.context import TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.assistants import assign
from errandry.evaluation.contexts import context_of
from errandry.evaluation.model import Case, Member
from errandry.evaluation.runs import CaseResult, MeteredModel, run_case, stops_the_run, with_choice
from errandry.settings import Settings
from errandry.strategies.assistant.ranking import Ranking
from errandry.tasks.model import Task

_ATTEMPTS = 3
_INTERRUPTIONS = ("model_stream_cut:", "model_stalled:", "model_busy:", "model_error:")
"""How a result's `error` begins if the model's reply broke off."""


class Surroundings(Protocol):
    """The models and the knowledge that a case's turns use."""

    async def prepare(self, task: Task) -> Strategy:
        """Makes the task's model ready for `session`."""

    def session(self, task: Task) -> MeteredModel: ...

    async def look_up(self, context: TurnContext, model: Model) -> TurnContext:
        """Adds the excerpts."""

    async def rank(self, tasks: Sequence[Task], message: str) -> Ranking: ...


@dataclass(frozen=True, slots=True)
class Judge:
    own: Member
    members: Mapping[str, Member]
    """An assistant's tasks."""
    settings: Settings
    surroundings: Surroundings

    async def run(self, case: Case) -> CaseResult:
        """Raises `ModelError` if a model cannot be reached or refuses, since that says nothing about the task.

        Nor does a reply that breaks off, so the case then starts again, as a turn would.
        """
        for _ in range(_ATTEMPTS):
            result = await self._attempt(case)
            if not (result.error or "").startswith(_INTERRUPTIONS):
                break
        return result

    async def _attempt(self, case: Case) -> CaseResult:
        if self.own.task.tasks:
            return await self._run_assistant(case)
        return await self._run(case, context_of(case, *self.own, self.settings.persona))

    async def _run_assistant(self, case: Case) -> CaseResult:
        assistant, members = self.own.task, self.members
        await self.surroundings.prepare(assistant)
        session = self.surroundings.session(assistant)

        async def model() -> Model:
            return session

        started = time.monotonic()
        try:
            assigned = await assign(case, assistant, members, self.surroundings.rank, model)
            choice, seconds = assigned.choice, time.monotonic() - started
            if case.expect.is_task_only:
                return with_choice(None, case, choice.task, session, seconds)
            task, tools = members[choice.task] if choice.task else Member(assistant, ())
            context = context_of(assigned.case, task, tools, self.settings.persona, assistant)
        except ErrandryError as error:
            if stops_the_run(error):
                raise
            failed = with_choice(None, case, None, session, time.monotonic() - started)
            return failed.model_copy(update={"error": f"{error.code}: {error.detail}"})
        undecided = [members[name].task for name in choice.between]
        context = replace(context, tasks=[member.task for member in members.values()], undecided=undecided)
        return with_choice(await self._run(assigned.case, context), case, choice.task, session, seconds)

    async def _run(self, case: Case, context: TurnContext) -> CaseResult:
        around, limit = self.surroundings, self.settings.limits.tool_calls_per_message
        strategy = await around.prepare(context.task)
        return await run_case(case, context, strategy, partial(around.session, context.task), limit, around.look_up)
