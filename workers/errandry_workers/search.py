"""Searches passages for a turn or a route. No search fails for the embedding model."""

import asyncio
import logging
import time
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from errandry.conversation.calls import ModelError
from errandry.formats.jsontext import Json
from errandry.settings.models import EmbeddingModel
from errandry.store import Database, passages

if TYPE_CHECKING:
    from errandry.llm.embeddings import Embedder

logger = logging.getLogger(__name__)

_RETRY_S = 15
_CONNECTIONS = 3
"""The process's other connections stay free for everything else."""


class Search:
    def __init__(self, db: Database, profile: EmbeddingModel | None) -> None:
        self._db, self._profile = db, profile
        self._embedder: Embedder | None = None
        self._free = asyncio.Semaphore(_CONNECTIONS)
        self._retry_at = 0.0

    async def close(self) -> None:
        if self._embedder:
            await self._embedder.close()

    async def __call__(self, owners: Sequence[str], query: str, limit: int) -> list[Json]:
        """`owners` are ids of collections or of a conversation. Returns what `passages.search` does."""
        if not owners or not query.strip():
            return []
        vector = await self._vector(query) if time.monotonic() >= self._retry_at else None
        async with self._free:
            return await passages.search(self._db, owners, query, limit, vector)

    async def _vector(self, query: str) -> passages.Vector | None:
        if not self._profile:
            return None
        if not self._embedder and await passages.has_vectors(self._db):
            # It loads the `openai` package, which takes a second, and which most gateways never need.
            module = await asyncio.to_thread(import_module, "errandry.llm.embeddings")
            self._embedder = self._embedder or module.Embedder(self._profile)
        try:
            if self._embedder:
                return passages.Vector(self._profile.model, (await self._embedder([query]))[0])
        except ModelError as error:
            logger.warning("%s Meanwhile, passages are found by their words alone.", error.detail)
        self._retry_at = time.monotonic() + _RETRY_S
        return None
