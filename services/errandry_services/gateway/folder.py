"""Keeps Postgres in step with the tasks folder, so that edits are served without a restart."""

import asyncio
import logging
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.runtime.isolation import Isolation
from errandry.settings import Settings
from errandry.store import Database, catalog
from errandry.store.folder_copies import FolderCopy
from errandry.tasks.inheritance import Resolved
from errandry.tasks.loading import TaskFiles, task_files
from errandry.tools.files import Stamps, declared_specs, stamps
from errandry_services.gateway.publishing import follow_bases

logger = logging.getLogger(__name__)


class TasksFolder:
    def __init__(self, settings: Settings, db: Database, isolation: Isolation) -> None:
        self.diagnostics: dict[str, str] = {}
        """What is wrong with each broken file, by the file's name without its suffix."""
        self._settings, self._db, self._isolation = settings, db, isolation
        self._files = TaskFiles([])
        self._stamps: Stamps = {}
        self.copy = FolderCopy(db, settings, "tasks")

    async def sync(self) -> None:
        folder = self._settings.tasks_dir
        files = await asyncio.to_thread(lambda: stamps(folder, "*.*") | stamps(folder / "tools", "*.json"))
        await self.copy.sync(files, self._save)

    async def _save(self) -> None:
        folder = self._settings.tasks_dir
        tasks, errors = await asyncio.to_thread(self._load)
        await catalog.save_folder_tasks(self._db, self._settings, tasks, errors)
        # The tools worker publishes every tool. Declared tools need no code, so they can be proposed before it starts.
        if not await catalog.has_tools_worker(self._db):
            await catalog.save_tools(self._db, self._settings, declared_specs(self._settings), complete=False)
        await follow_bases(self._db, self._settings, self._isolation)
        self.diagnostics = {path.stem: error.detail.replace(f"{folder}/", "") for path, error in errors.items()}
        for error in errors.values():
            logger.error("%s\nIf this task had a good version, that stays in service.", error.detail)

    def _load(self) -> tuple[dict[Path, Resolved], dict[Path, ErrandryError]]:
        folder = self._settings.tasks_dir
        now = stamps(folder, "*.*")
        unchanged = {path for path, stamp in now.items() if stamp == self._stamps.get(path)}
        self._files, self._stamps = self._files.again(task_files(folder), unchanged), now
        return self._files.load()
