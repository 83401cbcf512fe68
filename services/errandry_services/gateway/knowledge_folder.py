"""Keeps Postgres in step with `knowledge/` in the tasks folder."""

import asyncio
import logging
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Database, Refused, Unavailable, knowledge
from errandry.store.files import CHUNK_BYTES, Transfers
from errandry.store.folder_copies import FolderCopy
from errandry.store.tenants import DEFAULT_TENANT
from errandry.tasks.knowledge import folder_documents
from errandry.tools.files import stamp
from errandry_services.gateway.uploads import media_type_of

logger = logging.getLogger(__name__)


class KnowledgeFolder:
    def __init__(self, settings: Settings, db: Database, transfers: Transfers) -> None:
        self._settings, self._db, self._transfers = settings, db, transfers
        grants = {name: rules.tenants for name, rules in settings.knowledge.items()}
        self.copy = FolderCopy(db, settings, "documents", grants)
        self._tried: dict[Path, str | None] = {}

    async def sync(self) -> None:
        if not self._settings.tasks_dir.is_dir():  # A volume that is away for a moment must not empty the collections.
            return
        collections = await asyncio.to_thread(folder_documents, self._settings.tasks_dir)
        paths = [path for documents in collections.values() for path in documents.values()]
        files = await asyncio.to_thread(lambda: {path: stamp(path) for path in paths})
        await self.copy.sync(files, partial(self._save, collections), list(collections))

    async def _save(self, collections: dict[str, dict[str, Path]]) -> None:
        stored = await knowledge.save_folder(self._db, self._settings, list(collections)) or {}
        for collection, hashes in stored.items():
            for name, path in collections[collection].items():
                if name not in hashes or self._is_new(path, hashes[name]):
                    await self._put(collection, name, path)
                self._tried[path] = self.copy.hash_of(path)
            for name in hashes.keys() - collections[collection].keys():
                await knowledge.delete(self._db, knowledge.FOLDER, collection, name)

    def _is_new(self, path: Path, stored_hash: str | None) -> bool:
        """A document that has failed has no stored hash. It is tried again when it changes, or at the next start."""
        return self.copy.hash_of(path) != (stored_hash or self._tried.get(path))

    async def _put(self, collection: str, name: str, path: Path) -> None:
        try:
            async with self._transfers.upload(
                _content(path), DEFAULT_TENANT, name, media_type_of(None, name)
            ) as upload:
                await knowledge.put(self._db, knowledge.FOLDER, collection, upload)
        except Unavailable:
            raise
        except (OSError, ErrandryError, Refused) as error:
            logger.error("%s was not stored: %s", path, error.detail if isinstance(error, ErrandryError) else error)


async def _content(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
