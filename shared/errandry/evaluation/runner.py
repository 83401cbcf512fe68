"""Runs cases in this process, on the models of the settings and the documents of a tasks folder."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from errandry.conversation.calls import Model, Strategy
from errandry.conversation.context import TurnContext
from errandry.evaluation.judging import Judge
from errandry.evaluation.library import FolderLibrary
from errandry.evaluation.model import Case, Member
from errandry.evaluation.runs import CaseResult
from errandry.evaluation.suites import Suite
from errandry.llm.embeddings import Embedder
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.settings import Settings
from errandry.strategies.assistant.rankers import Rankers
from errandry.strategies.assistant.ranking import Ranking
from errandry.strategies.documents.excerpts import with_excerpts
from errandry.tasks.model import Task


class Runner:
    """`model` and `strategy`, if given, take the place of each task's own."""

    def __init__(self, settings: Settings, model: str | None, strategy: Strategy | None) -> None:
        self._settings, self._model, self._strategy = settings, model, strategy
        self._endpoints: dict[str | None, Endpoint] = {}
        self.embedder = Embedder(settings.embeddings) if settings.embeddings else None
        self.rankers = Rankers(self.embedder)
        self._folders: dict[Path, _Folder] = {}

    async def aclose(self) -> None:
        await asyncio.gather(*(each.close() for each in (*self._endpoints.values(), self.embedder) if each))

    async def run(self, suite: Suite, case: Case) -> CaseResult:
        """Raises as `Judge.run` does."""
        folder = self._folders.setdefault(suite.folder, _Folder(self, suite.folder))
        result = await Judge(Member(suite.task, suite.tools), suite.members, self._settings, folder).run(case)
        result.fingerprint = suite.fingerprint(case, self._settings, self._model)
        return result

    def endpoint(self, task: Task) -> Endpoint:
        if (name := self._model or task.model) not in self._endpoints:
            self._endpoints[name] = Endpoint(self._settings.profile(name))
        return self._endpoints[name]

    def strategy(self, task: Task) -> Strategy:
        return self._strategy or self.endpoint(task).profile.strategy


class _Folder:
    """The `Surroundings` of one folder's tasks."""

    def __init__(self, runner: Runner, path: Path) -> None:
        self._runner, self._path = runner, path
        self._libraries: dict[tuple[str, ...], FolderLibrary] = {}

    async def prepare(self, task: Task) -> Strategy:
        await self._runner.endpoint(task).prepare()
        return self._runner.strategy(task)

    def session(self, task: Task) -> ModelSession:
        return ModelSession(self._runner.endpoint(task))

    async def look_up(self, context: TurnContext, model: Model) -> TurnContext:
        runner, task = self._runner, context.task
        library = self._libraries.setdefault(task.knowledge, FolderLibrary(self._path, task.knowledge, runner.embedder))
        return await with_excerpts(context, library, runner.strategy(task), model, runner.endpoint(task).profile.vision)

    async def rank(self, tasks: Sequence[Task], message: str) -> Ranking:
        return await self._runner.rankers.rank(tasks, message)
