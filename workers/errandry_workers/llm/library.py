"""The files and knowledge of a turn, as Postgres has them."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from errandry.conversation.calls import Model
from errandry.conversation.context import TurnContext
from errandry.files.data_urls import PreparedImages
from errandry.formats.jsontext import Json
from errandry.settings.models import ModelProfile
from errandry.store import Database, files, knowledge, passages
from errandry.strategies.documents.excerpts import with_excerpts
from errandry_workers.search import Search
from errandry_workers.worker import Worker

logger = logging.getLogger(__name__)


class Libraries:
    def __init__(self, worker: Worker) -> None:
        self._db, self._search = worker.db, Search(worker.db, worker.settings.embeddings)
        self._images = PreparedImages()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def close(self) -> None:
        await self._search.close()

    async def look_up(self, context: TurnContext, turn: Json, profile: ModelProfile, model: Model) -> TurnContext:
        names = context.task.knowledge
        ids = await knowledge.collection_ids(self._db, turn["tenant"], names, turn["own_task"]) if names else []
        if names and not ids:
            logger.warning("The task's knowledge has no documents, or is not granted to the tenant.")
        lock = self._turns.setdefault(turn["tenant"], asyncio.Lock())
        library = _Library(self._db, self._search, self._images, lock, turn["conversation_id"], ids, turn["documents"])
        return await with_excerpts(context, library, profile.strategy, model, profile.vision)


@dataclass(frozen=True, slots=True)
class _Library:
    db: Database
    search: Search
    images: PreparedImages
    converting: asyncio.Lock
    """The tenant's, so that its images are converted one at a time and hold up no other tenant's."""
    conversation_id: str
    collection_ids: Sequence[str]
    documents: int

    async def contents(self, file_ids: Sequence[str]) -> Mapping[str, str]:
        return await files.contents(self.db, file_ids)

    async def search_files(self, query: str, limit: int) -> list[Json]:
        return await self.search([self.conversation_id], query, limit)

    async def search_knowledge(self, query: str, limit: int) -> list[Json]:
        return await self.search(self.collection_ids, query, limit)

    async def first_passages(self, file_id: str, limit: int) -> list[Json]:
        return await passages.first(self.db, file_id, limit)

    async def prepare_image(self, url: str) -> str:
        return await self.images.prepare(url, self.converting)
