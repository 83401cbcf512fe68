"""Keeps Postgres in step with `knowledge/` in the tasks folder."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Database, Refused, Unavailable, knowledge
from errandry.store.files import CHUNK_BYTES, Transfers
from errandry.tasks.knowledge import folder_documents
from errandry.tools.files import Stamps, stamp
from errandry_services.gateway.uploads import media_type_of

logger = logging.getLogger(__name__)

_OPERATOR = "default"


class KnowledgeFolder:
    def __init__(self, settings: Settings, db: Database, transfers: Transfers) -> None:
        self._settings, self._db, self._transfers = settings, db, transfers
        self._seen: Stamps | None = None

    async def sync(self) -> None:
        if not self._settings.tasks_dir.is_dir():  # A volume that is away for a moment must not empty the collections.
            return
        collections = await asyncio.to_thread(folder_documents, self._settings.tasks_dir)
        paths = [path for documents in collections.values() for path in documents.values()]
        if (seen := await asyncio.to_thread(lambda: {path: stamp(path) for path in paths})) == self._seen:
            return
        stored = await knowledge.save_folder(self._db, self._settings, list(collections)) or {}
        for collection, hashes in stored.items():
            for name, path in collections[collection].items():
                if name not in hashes or seen[path] != (self._seen or {}).get(path):
                    await self._put(collection, name, path, hashes.get(name))
            for name in hashes.keys() - collections[collection].keys():
                await knowledge.delete(self._db, knowledge.FOLDER, collection, name)
        self._seen = seen

    async def _put(self, collection: str, name: str, path: Path, stored_hash: str | None) -> None:
        try:
            if await asyncio.to_thread(_hash, path) != stored_hash:
                async with self._transfers.upload(_content(path), _OPERATOR, name, media_type_of(None, name)) as upload:
                    await knowledge.put(self._db, knowledge.FOLDER, collection, upload)
        except Unavailable:
            raise
        except (OSError, ErrandryError, Refused) as error:
            logger.error("%s was not stored: %s", path, error.detail if isinstance(error, ErrandryError) else error)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


async def _content(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
