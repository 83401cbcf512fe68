"""A task's knowledge for its cases: the tasks folder's documents, searched in memory as Postgres would search them."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from errandry.conversation.calls import Embed
from errandry.errors import ErrandryError
from errandry.files.conversion import FileLimits, convert
from errandry.files.data_urls import PreparedImages
from errandry.formats.jsontext import Json
from errandry.formats.passages import Passage, split
from errandry.formats.ranking import rank
from errandry.tasks.knowledge import folder_documents


@dataclass(frozen=True, slots=True)
class _Index:
    passages: Sequence[Passage]
    rows: Sequence[Json]
    embeddings: Sequence[Sequence[float]]


class FolderLibrary:
    """A case has no attachments."""

    documents = 0

    def __init__(self, folder: Path, collections: Sequence[str], embed: Embed | None) -> None:
        self._folder, self._collections, self._embed = folder, collections, embed
        self._images, self._busy = PreparedImages(), asyncio.Lock()
        self._index: _Index | None = None

    async def search_knowledge(self, query: str, limit: int) -> list[Json]:
        async with self._busy:
            self._index = index = self._index or await self._read()
        likeness = None
        if self._embed and index.passages:
            vectors = np.array([*index.embeddings, *await self._embed([query])])
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            likeness = (vectors[:-1] @ vectors[-1]).tolist()
        return [
            index.rows[each.index] | {"coverage": each.coverage}
            for each in rank(index.passages, query, limit, likeness)
        ]

    async def prepare_image(self, url: str) -> str:
        return await self._images.prepare(url, self._busy)

    async def contents(self, file_ids: Sequence[str]) -> Mapping[str, str]:
        return {}

    async def search_files(self, query: str, limit: int) -> list[Json]:
        return []

    async def first_passages(self, file_id: str, limit: int) -> list[Json]:
        return []

    async def _read(self) -> _Index:
        found, passages, rows = folder_documents(self._folder), [], []
        for collection in self._collections:
            if not found.get(collection):
                detail = f"{self._folder / 'knowledge' / collection} has no documents. Put those for the cases there."
                raise ErrandryError("invalid_cases", detail)
            for name, path in found[collection].items():
                try:
                    pages = (await convert(path, name, FileLimits())).pages
                except ErrandryError as error:
                    raise ErrandryError("invalid_cases", f"{path}: {error.detail}") from None
                for number, passage in enumerate(split(pages)):
                    passages.append(passage)
                    place = {"file_id": str(path), "collection": collection, "document": name, "number": number}
                    rows.append(place | {"text": passage.text, "page": passage.page})
        return _Index(passages, rows, await self._embed([each.text for each in passages]) if self._embed else [])
