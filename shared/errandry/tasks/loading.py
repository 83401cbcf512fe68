"""Loads tasks from a document, a file or a folder."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, listing, quoted
from errandry.tasks.documents.document import Document
from errandry.tasks.documents.reading import YAML_SUFFIXES, read_document
from errandry.tasks.inheritance import Resolved, Resolver, Source
from errandry.tasks.model import Task
from errandry.tasks.validation import MAX_TASK_BYTES, validate

SUFFIXES = (".json", *YAML_SUFFIXES)


class TaskFiles(Resolver):
    """Reads `paths`. A base is looked for beside its task, then among `paths`, and then in `tasks_dir`."""

    def __init__(self, paths: Sequence[Path], tasks_dir: Path | None = None, read: Mapping[Path, Source] = {}) -> None:
        super().__init__()
        self._read = read
        self._sources: dict[str, Source] = {}
        self._folders: dict[Path, dict[str, Source]] = {}
        self._tasks_dir = tasks_dir
        self.given = {path: self._source(path) for path in paths}
        self._given_by_name = _by_name(self.given)

    def again(self, paths: Sequence[Path], unchanged: Container[Path]) -> "TaskFiles":
        """For a later look at the files. One that is `unchanged` is not read again, nor checked unless its base is."""
        later = TaskFiles(
            paths, self._tasks_dir, {path: each for path, each in self.given.items() if path in unchanged}
        )
        later.remember(self)
        return later

    def load(self) -> tuple[dict[Path, Resolved], dict[Path, ErrandryError]]:
        """Returns the valid tasks and bases, and the errors of the invalid files, each by path."""
        found: dict[Path, Resolved] = {}
        errors: dict[Path, ErrandryError] = {}
        for path, source in self.given.items():
            try:
                found[path] = self.resolve(source)
            except ErrandryError as error:
                errors[path] = error
        errors |= _name_clashes({path: each.source for path, each in found.items()})
        return {path: each for path, each in found.items() if path not in errors}, errors

    def scopes(self, source: Source) -> Iterator[Mapping[str, Source]]:
        if source.document:
            yield self._folder(source.document.path.parent)
            yield self._given_by_name
            if self._tasks_dir:
                yield self._folder(self._tasks_dir)

    def _folder(self, folder: Path) -> dict[str, Source]:
        if folder not in self._folders:
            self._folders[folder] = {}
            with suppress(ErrandryError):
                self._folders[folder] = _by_name({path: self._source(path) for path in task_files(folder)})
        return self._folders[folder]

    def _source(self, path: Path) -> Source:
        """One source for a file, however its folder is spelt."""
        key = f"{os.path.realpath(path.parent)}/{path.name}"
        if path in self._read:
            self._sources[key] = self._read[path]
        elif key not in self._sources:
            try:
                document = read_document(path, MAX_TASK_BYTES)
                self._sources[key] = Source(
                    str(path), document.value, document, text=document.text, default_name=path.stem
                )
            except ErrandryError as error:
                unread = Document(path, None, {}, [])
                invalid = ErrandryError("invalid_task", error.detail)
                self._sources[key] = Source(str(path), None, unread, invalid, default_name=path.stem)
        return self._sources[key]


def parse_task(document: Any) -> Task:
    """Validates a whole task, which has no base. Raises `invalid_task`."""
    task, diagnostics = validate(document, {})
    if task is None:
        raise ErrandryError("invalid_task", listing(diagnostics))
    if task.extends:
        raise ErrandryError("invalid_task", "extends: no base can be looked up here. Load the task from its file.")
    return task


def load_task(path: Path | str, tasks_dir: Path | None = None) -> Task:
    """Reads a JSON or YAML task file, whose base lies beside it or in `tasks_dir`. Raises `invalid_task`."""
    files = TaskFiles([Path(path)], tasks_dir)
    return _unless_base(path, files.resolve(files.given[Path(path)]).task)


def _unless_base(path: Path | str, task: Task) -> Task:
    if task.is_base:
        raise ErrandryError("invalid_task", f"{path}: {base_notice(task)} Name a task that extends it.")
    return task


def task_files(folder: Path) -> list[Path]:
    """The task files directly in `folder`, without the hidden files that editors leave, and without schemas."""
    try:
        return sorted(
            path
            for path in folder.iterdir()
            if path.suffix.lower() in SUFFIXES
            and not path.name.startswith((".", "~"))
            and not path.name.endswith(".schema.json")
            and path.is_file()
        )
    except OSError as error:
        raise ErrandryError("unreadable_folder", f"{folder}: {error.strerror}. Check the tasks folder.") from None


def load_folder(folder: Path, tasks_dir: Path | None = None) -> tuple[dict[Path, Task], dict[Path, ErrandryError]]:
    """Returns the folder's valid tasks, without its bases, and the errors of its invalid files, each by path."""
    found, errors = TaskFiles(task_files(folder), tasks_dir).load()
    return {path: each.task for path, each in found.items() if not each.task.is_base}, errors


def find_task(wanted: str, folder: Path) -> tuple[Path, Task]:
    """The task in the file `wanted`, or else the one of that name in `folder`."""
    path = Path(wanted)
    if path.suffix.lower() in SUFFIXES or len(path.parts) > 1:
        return path, load_task(path, folder)
    found, errors = TaskFiles(task_files(folder)).load()
    paths = {each.task.name_for_system: path for path, each in found.items()}
    if wanted in paths:
        return paths[wanted], _unless_base(paths[wanted], found[paths[wanted]].task)
    fix = did_you_mean(wanted, paths) or " Give a task's name or its file."
    unknown = ErrandryError("task_not_found", f"No task in {folder} is named {quoted(wanted)}.{fix}")
    raise next((error for path, error in errors.items() if path.stem == wanted), unknown)


def base_notice(base: Task) -> str:
    lacks = "final_instruction" if base.definition_for_system else "definition_for_system"
    return f"{quoted(base.name_for_system)} has no `{lacks}`, so it is only a base for `extends`, and is not served."


def _by_name(sources: Mapping[Path, Source]) -> dict[str, Source]:
    return {sources[path].name: sources[path] for path in reversed(_owners_first(sources))}


def _owners_first(sources: Mapping[Path, Source]) -> Sequence[Path]:
    """The file that is named after its task wins over a copy."""
    return sorted(sources, key=lambda path: (path.stem != sources[path].name, len(path.stem), path))


def _name_clashes(sources: Mapping[Path, Source]) -> dict[Path, ErrandryError]:
    """Errors for files in one folder that repeat a task's name."""
    owners: dict[tuple[Path, str], Path] = {}
    clashes = {}
    for path in _owners_first(sources):
        name = sources[path].name
        if (owner := owners.setdefault((path.parent, name), path)) != path:
            detail = f"{path}: name_for_system: {quoted(name)} is also the name in {owner.name}. Rename one task."
            clashes[path] = ErrandryError("invalid_task", detail)
    return clashes
