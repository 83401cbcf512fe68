"""The rankers of one process. Each is built once for a set of tasks, and each task is embedded once."""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from errandry.conversation.calls import Embed, ModelError
from errandry.conversation.tokens import clip
from errandry.strategies.assistant.ranking import Ranker, Ranking, texts_of
from errandry.strategies.assistant.similarity import Numbers
from errandry.tasks.model import Task

_KEPT_TEXTS = 50_000
_TEXT_TOKENS = 400
"""Small embedding models refuse more than 512."""
_LONG_CHARACTERS = 300


def is_long(message: str) -> bool:
    """Such a message is mostly material to work from, which is unlike any example."""
    return len(message) > _LONG_CHARACTERS


class Rankers:
    """Without `embed`, tasks are ranked by spelling alone."""

    def __init__(self, embed: Embed | None) -> None:
        self._embed = embed
        self._rankers: OrderedDict[tuple[Task, ...], asyncio.Task[Ranker | ModelError]] = OrderedDict()
        self._embeddings: dict[Task, Numbers] = {}

    async def rank(self, tasks: Sequence[Task], message: str) -> Ranking:
        """Raises `ModelError` if the embedding model fails. A ranker is built even if this call is cancelled."""
        key, end = tuple(tasks), _LONG_CHARACTERS // 2
        # The request in a long message stands at its start or its end.
        texts = [message[:end], message[-end:]] if is_long(message) else [message]
        embeddings = await self._embedded(texts)
        if key not in self._rankers:
            self._rankers[key] = asyncio.create_task(self._built(key))
            self._trim()
        self._rankers.move_to_end(key)
        ranker = await asyncio.shield(self._rankers[key])
        if isinstance(ranker, ModelError):
            self._rankers.pop(key, None)
            raise ranker
        if ranker.meaning and ranker.meaning.dimensions != len(embeddings[0]):
            self._rankers.clear()
            self._embeddings.clear()
            raise ModelError("unavailable", "embeddings_failed", "The embedding model has changed.")
        return ranker.rank(texts, embeddings)

    async def _built(self, tasks: Sequence[Task]) -> Ranker | ModelError:
        if not self._embed:
            return await asyncio.to_thread(Ranker, tasks)
        known = {task: self._embeddings[task] for task in tasks if task in self._embeddings}
        new = [task for task in tasks if task not in known]
        try:
            found = np.array(await self._embedded([text for task in new for text in texts_of(task)]), np.float32)
        except ModelError as error:
            return error
        ends = pairwise(accumulate((len(texts_of(task)) for task in new), initial=0))
        known |= {task: found[start:end].copy() for task, (start, end) in zip(new, ends, strict=True)}
        if len({each.shape[1] for each in known.values()}) > 1:
            self._embeddings.clear()
            return ModelError("unavailable", "embeddings_failed", "The embedding model has changed.")
        self._embeddings |= known
        return await asyncio.to_thread(Ranker, tasks, np.concatenate([known[task] for task in tasks]))

    async def _embedded(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        return await self._embed([clip(text, _TEXT_TOKENS) for text in texts]) if self._embed and texts else []

    def _trim(self) -> None:
        sizes = [sum(len(task.examples) + 1 for task in tasks) for tasks in self._rankers]
        while len(sizes) > 1 and sum(sizes) > _KEPT_TEXTS:
            self._rankers.popitem(last=False)
            del sizes[0]
        used = {task for tasks in self._rankers for task in tasks}
        self._embeddings = {task: found for task, found in self._embeddings.items() if task in used}
