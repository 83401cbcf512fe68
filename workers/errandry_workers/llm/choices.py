"""An assistant's choice of a task for one turn."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict

from errandry.conversation.calls import Model, ModelError
from errandry.llm.embeddings import Embedder
from errandry.store import attempts, catalog
from errandry.strategies.assistant.choice import choose
from errandry.strategies.assistant.rankers import Rankers
from errandry.strategies.assistant.ranking import Ranking
from errandry.tasks.model import Task
from errandry_workers.claims import Stopped
from errandry_workers.llm.attempt import RunningAttempt
from errandry_workers.llm.context import context_of
from errandry_workers.llm.models import Models
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)

_FIRST_RANKING_S = 30
"""How long a turn waits while an assistant's examples are embedded, which a worker does once."""
_RETRY_EMBEDDINGS_S = 15


class Choices:
    def __init__(self, worker: Worker, models: Models) -> None:
        self._worker, self._models = worker, models
        self._embedder = Embedder(worker.settings.embeddings) if worker.settings.embeddings else None
        self._by_meaning, self._by_spelling = Rankers(self._embedder), Rankers(None)
        self._failed_at = -float(_RETRY_EMBEDDINGS_S)

    async def close(self) -> None:
        if self._embedder:
            await self._embedder.close()

    async def make(self, attempt: RunningAttempt, assistant: Task, open_model: Callable[[], Awaitable[Model]]) -> None:
        """Stores the choice, and gives the attempt the turn as its task sees it. The model is opened only if asked."""
        worker, turn = self._worker, attempt.turn
        tasks = await catalog.task_versions(worker.db, turn["assistant"]["tasks"])
        history = context_of(assistant, turn, worker.settings.persona).history
        by_name = {task.name_for_system: task for task in tasks}
        choice = asdict(await choose(assistant, history, by_name, turn["assistant"]["served"], self.rank, open_model))
        work, calls = attempt.work(failed=False), worker.settings.limits.tool_calls_per_message
        chosen = await worker.retry(
            lambda: attempts.choose_task(worker.db, turn, choice, work, calls, self._models.history_tokens)
        )
        if chosen is None:
            raise Stopped("lost")
        attempt.go_on_with(chosen)

    async def rank(self, tasks: Sequence[Task], message: str) -> Ranking:
        """No turn fails or waits long for the embedding model."""
        if self._embedder and time.monotonic() - self._failed_at >= _RETRY_EMBEDDINGS_S:
            try:
                async with asyncio.timeout(_FIRST_RANKING_S):
                    return await self._by_meaning.rank(tasks, message)
            except TimeoutError:
                logger.warning("An assistant's examples are still being embedded, so it ranks its tasks by spelling.")
            except ModelError as error:
                self._failed_at = time.monotonic()
                logger.warning("%s Meanwhile, tasks are ranked by spelling.", error.detail)
        return await self._by_spelling.rank(tasks, message)
