"""Keeps a process with an older tasks folder from undoing, during a rollout, what a newer one has stored."""

import asyncio
import hashlib
import logging
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Self

from errandry.formats import jsontext
from errandry.runtime import periodic
from errandry.settings import Settings
from errandry.store.catalog import folder_origin
from errandry.store.database import Database, Unavailable
from errandry.store.schema import REVISIONS

_RENEW_EVERY_S = 5
_RELEASE = tuple(map(int, [REVISIONS[-1], *re.findall(r"\d+", version("errandry"))[:3]]))

logger = logging.getLogger(__name__)


class FolderCopy:
    """One process's version of a part of the folder. It counts among the running ones inside an `async with` block."""

    def __init__(self, db: Database, settings: Settings, part: str, configuration: object = None) -> None:
        """A version is the release, the `configuration` that bears on the part, and its files' names and contents."""
        self.id = str(uuid.uuid4())
        self._db, self._folder = db, settings.tasks_dir.absolute()
        self._part = part if folder_origin(settings)[0] else f"default {part}"  # Those replace none of the operator's.
        self._fixed = [_RELEASE, configuration]
        self._files: Mapping[Path, object] = {}
        self._hashes: dict[Path, str | None] = {}
        self._digest = b""
        self._is_behind = False
        self._saved: tuple[object] | None = None
        self._renewing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._renewals = asyncio.create_task(periodic.repeat(self._renew, _RENEW_EVERY_S))
        return self

    async def __aexit__(self, *_: object) -> None:
        await periodic.stop(self._renewals)
        with suppress(Unavailable):
            await self._db.value("DELETE FROM folder_copies WHERE id = %(id)s RETURNING to_json(true)", id=self.id)

    async def sync(
        self, files: Mapping[Path, object], save: Callable[[], Awaitable[None]], found: object = None
    ) -> None:
        """Calls `save` if the files' stamps or what was `found` have changed, or another version was stored since.

        Does not while a process with a newer version is running.
        """
        if files != self._files or not self._digest:
            self._digest = await asyncio.to_thread(self._read, files)
            self._files, self._is_behind, self._saved = files, False, None
        if not self._is_behind and self._saved != (found,):
            await self._renew()
        if self._is_behind or self._saved == (found,):
            return
        self._saved = (found,)  # A renewal during the save may find that it is due again.
        try:
            await save()
            await self._renew(has_saved=True)
        except BaseException:
            self._saved = None
            raise

    def hash_of(self, path: Path) -> str | None:
        """The SHA-256 of a file of the last `sync`, or None if it could not be read."""
        return self._hashes[path]

    def _read(self, files: Mapping[Path, object]) -> bytes:
        kept = {path: self._hashes.get(path) for path, stamp in files.items() if stamp == self._files.get(path)}
        self._hashes = {path: kept.get(path) or _hash(path) for path in files}
        named = {ascii(str(path.absolute().relative_to(self._folder))): each for path, each in self._hashes.items()}
        return hashlib.sha256(jsontext.dumps([self._fixed, named], sort_keys=True)).digest()

    async def _renew(self, *, has_saved: bool = False) -> None:
        if not self._digest:
            return
        async with self._renewing:
            state = await self._db.call(
                "renew_folder_copy",
                id=self.id,
                part=self._part,
                digest=self._digest,
                release=_RELEASE,
                has_saved=has_saved,
            )
        if state == "behind" and not self._is_behind:
            logger.info("Another process has newer %s. Those stay in service for as long as it runs.", self._part)
        self._is_behind = state == "behind"
        if state != "stored":
            self._saved = None


def _hash(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None
