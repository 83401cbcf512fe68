"""Runs cases on the models of the settings."""

import asyncio
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from errandry.conversation.calls import Model, ModelError, Strategy
from errandry.conversation.context import TurnContext
from errandry.errors import ErrandryError
from errandry.evaluation.assistants import assign
from errandry.evaluation.cases import Case, Member, context_of
from errandry.evaluation.library import FolderLibrary
from errandry.evaluation.runs import CaseResult, run_case, with_choice
from errandry.evaluation.suites import Suite
from errandry.llm.embeddings import Embedder
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.settings import Settings
from errandry.strategies.assistant.rankers import Rankers
from errandry.strategies.documents.excerpts import with_excerpts
from errandry.tasks.model import Task


class Runner:
    """`model` and `strategy`, if given, take the place of each task's own."""

    def __init__(self, settings: Settings, model: str | None, strategy: Strategy | None) -> None:
        self._settings, self._model, self._strategy = settings, model, strategy
        self._endpoints: dict[str | None, Endpoint] = {}
        self._embedder = Embedder(settings.embeddings) if settings.embeddings else None
        self._libraries: dict[tuple[Path, tuple[str, ...]], FolderLibrary] = {}
        self._rankers = Rankers(self._embedder)

    async def aclose(self) -> None:
        await asyncio.gather(*(each.close() for each in (*self._endpoints.values(), self._embedder) if each))

    async def run(self, suite: Suite, case: Case) -> CaseResult:
        """Raises `ModelError` if a model cannot be reached or refuses, since that says nothing about the task."""
        if suite.members:
            result = await self._run_assistant(suite, case)
        else:
            result = await self._run(suite, case, context_of(case, suite.task, suite.tools, self._settings.persona))
        result.fingerprint = suite.fingerprint(case, self._settings, self._model)
        return result

    async def _run_assistant(self, suite: Suite, case: Case) -> CaseResult:
        assistant, members = suite.task, suite.members
        session = ModelSession(await self._endpoint(assistant))

        async def model() -> Model:
            return session

        started = time.monotonic()
        try:
            assigned = await assign(case, assistant, members, self._rankers.rank, model)
            choice, seconds = assigned.choice, time.monotonic() - started
            if case.expect.is_task_only:
                return with_choice(None, case, choice.task, session, seconds)
            task, tools = members[choice.task] if choice.task else Member(assistant, ())
            context = context_of(assigned.case, task, tools, self._settings.persona, assistant)
        except ErrandryError as error:
            if isinstance(error, ModelError) and error.kind in ("unavailable", "fatal"):
                raise
            failed = with_choice(None, case, None, session, time.monotonic() - started)
            return failed.model_copy(update={"error": f"{error.code}: {error.detail}"})
        undecided = [members[name].task for name in choice.between]
        context = replace(context, tasks=[member.task for member in members.values()], undecided=undecided)
        return with_choice(await self._run(suite, assigned.case, context), case, choice.task, session, seconds)

    async def _run(self, suite: Suite, case: Case, context: TurnContext) -> CaseResult:
        endpoint, limit = await self._endpoint(context.task), self._settings.limits.tool_calls_per_message
        strategy = self._strategy or endpoint.profile.strategy
        key = suite.folder, context.task.knowledge
        library = self._libraries.setdefault(key, FolderLibrary(*key, self._embedder))

        async def look_up(context: TurnContext, model: Model) -> TurnContext:
            return await with_excerpts(context, library, strategy, model, endpoint.profile.vision)

        return await run_case(case, context, strategy, partial(ModelSession, endpoint), limit, look_up)

    async def _endpoint(self, task: Task) -> Endpoint:
        if (name := self._model or task.model) not in self._endpoints:
            self._endpoints[name] = Endpoint(self._settings.profile(name))
        await self._endpoints[name].prepare()
        return self._endpoints[name]
