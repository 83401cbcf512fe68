"""Embeds passages in small calls, one at a time, so that a turn's own call to that model never waits long."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence

from errandry.conversation.calls import ModelError
from errandry.llm.embeddings import Embedder
from errandry.store import conversions, passages
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)

_FIRST_BATCH = 2
_LARGEST_BATCH = 32
_CALL_S = 0.25
"""A batch grows while its call takes less, as it does on a hosted model."""
_STEP_PASSAGES = 128
_MOST_AT_FIRST = 2000


class Embeddings:
    def __init__(self, worker: Worker) -> None:
        self._db, self._profile = worker.db, worker.settings.embeddings
        self._embedder = Embedder(self._profile) if self._profile else None
        self._free = asyncio.Lock()
        self._batch = _FIRST_BATCH

    async def aclose(self) -> None:
        if self._embedder:
            await self._embedder.close()

    async def model(self) -> str | None:
        """The model's name, if there is one and Postgres can keep what it gives."""
        return self._profile.model if self._profile and await passages.has_vectors(self._db) else None

    async def request_stale(self) -> None:
        """Queues the documents that were embedded by another model, or by none."""
        model = await self.model()
        while model and await conversions.request_embeddings(self._db, model):
            pass

    async def first(self, texts: Sequence[str], seconds: float) -> dict[int, Sequence[float]]:
        """Of a new document, the embeddings that can be had in `seconds`. A later job adds the rest."""
        found: dict[int, Sequence[float]] = {}
        try:
            async with asyncio.timeout(seconds):
                await self._embed(dict(enumerate(texts[:_MOST_AT_FIRST])), found)
        except TimeoutError:
            pass
        except ModelError as error:
            logger.warning("%s Meanwhile, the document is found by its words alone.", error.detail)
        return found

    async def step(self, file_id: str) -> str | None:
        """Embeds some of a file's passages. Returns None while more are left, and then the model's name."""
        if not (model := await self.model()):
            return ""
        rows = await passages.unembedded(self._db, file_id, model, _STEP_PASSAGES)
        found: dict[int, Sequence[float]] = {}
        await self._embed({row["number"]: row["text"] for row in rows}, found)
        await passages.save_embeddings(self._db, file_id, model, found)
        return model if len(rows) < _STEP_PASSAGES else None

    async def _embed(self, texts: Mapping[int, str], found: dict[int, Sequence[float]]) -> None:
        assert self._embedder
        left = list(texts)
        while left:
            async with self._free:
                batch, left, started = left[: self._batch], left[self._batch :], time.monotonic()
                found.update(zip(batch, await self._embedder([texts[number] for number in batch]), strict=True))
                is_quick = time.monotonic() - started < _CALL_S
                self._batch = min(self._batch + 1, _LARGEST_BATCH) if is_quick else max(self._batch - 1, _FIRST_BATCH)
