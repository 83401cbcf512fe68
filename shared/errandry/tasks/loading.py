"""Loads tasks from a document, a file or a folder, and reports all of a task's errors at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import (
    Diagnostic,
    Place,
    did_you_mean,
    listing,
    quoted,
    storage_diagnostics,
    validation_diagnostics,
)
from errandry.tasks.checks import find_diagnostics, find_tree_diagnostics, find_warnings
from errandry.tasks.documents.document import MAX_VALUES, Document
from errandry.tasks.documents.reading import YAML_SUFFIXES, read_document
from errandry.tasks.documents.strictness import coercion_diagnostics
from errandry.tasks.model import Task, canonical
from errandry.tasks.typed import CHECKING

MAX_TASK_BYTES = 1_000_000
SUFFIXES = (".json", *YAML_SUFFIXES)

_PLACEHOLDERS = {"name_for_system": "-", "definition_for_system": "-", "final_instruction": "-"}


def parse_task(document: Any) -> Task:
    """Raises `invalid_task`."""
    task, diagnostics = _validate(document, {})
    if task is None:
        raise ErrandryError("invalid_task", listing(diagnostics))
    return task


def read_task(path: Path) -> tuple[Task, Document]:
    """Returns the task in a file, and the document with its line numbers. Raises `invalid_task`."""
    try:
        document = read_document(path, MAX_TASK_BYTES)
    except ErrandryError as error:
        raise ErrandryError("invalid_task", error.detail) from None
    task, diagnostics = _validate(document.value, document.numerals)
    if task is None or document.diagnostics:
        misread = {diagnostic.place for diagnostic in document.diagnostics}
        diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic.place not in misread]
        raise ErrandryError("invalid_task", listing(document.report(document.diagnostics + diagnostics)))
    return task, document


def load_task(path: Path | str) -> Task:
    """Reads a JSON or YAML task file. Raises `invalid_task`."""
    return read_task(Path(path))[0]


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


def load_folder(folder: Path) -> tuple[dict[Path, Task], dict[Path, ErrandryError]]:
    """Returns the folder's valid tasks and the errors of its invalid files, each by path."""
    tasks: dict[Path, Task] = {}
    errors: dict[Path, ErrandryError] = {}
    for path in task_files(folder):
        try:
            tasks[path] = load_task(path)
        except ErrandryError as error:
            errors[path] = error
    errors |= name_clashes(tasks)
    return {path: task for path, task in tasks.items() if path not in errors}, errors


def name_clashes(tasks: dict[Path, Task]) -> dict[Path, ErrandryError]:
    """Errors for files in one folder that repeat a task's name. The file named after the task wins over a copy."""
    owners: dict[tuple[Path, str], Path] = {}
    clashes = {}
    for path in sorted(tasks, key=lambda path: (path.stem != tasks[path].name_for_system, len(path.stem), path)):
        name = tasks[path].name_for_system
        if (owner := owners.setdefault((path.parent, name), path)) != path:
            detail = f"{path}: name_for_system: {quoted(name)} is also the name in {owner.name}. Rename one task."
            clashes[path] = ErrandryError("invalid_task", detail)
    return clashes


def find_task(wanted: str, folder: Path) -> tuple[Path, Task]:
    """The task in the file `wanted`, or else the one of that name in `folder`."""
    path = Path(wanted)
    if path.suffix.lower() in SUFFIXES or len(path.parts) > 1:
        return path, load_task(path)
    tasks, errors = load_folder(folder)
    paths = {task.name_for_system: path for path, task in tasks.items()}
    if wanted in paths:
        return paths[wanted], tasks[paths[wanted]]
    fix = did_you_mean(wanted, paths) or " Give a task's name or its file."
    unknown = ErrandryError("task_not_found", f"No task in {folder} is named {quoted(wanted)}.{fix}")
    raise next((error for path, error in errors.items() if path.stem == wanted), unknown)


def task_warnings(task: Task) -> list[str]:
    return [str(warning) for warning in find_warnings(task)]


def _validate(document: Any, numerals: Mapping[Place, str]) -> tuple[Task | None, list[Diagnostic]]:
    if not isinstance(document, dict):
        return None, [Diagnostic((), "A task is one object with named fields, such as name_for_system. Write it so.")]
    if diagnostics := _limit_diagnostics(document):
        return None, diagnostics
    broken: set[str | int] = set()
    try:
        task = Task.model_validate(document, context=CHECKING)
    except ValidationError as error:
        # The valid fields still go through the other checks, so that one run reports every error.
        diagnostics = validation_diagnostics(error, document)
        broken = {diagnostic.place[0] for diagnostic in diagnostics if diagnostic.place}
        valid = {key: value for key, value in document.items() if key not in broken and value is not None}
        if broken & {"type", "task_type"}:
            valid.pop("steps", None)
        try:
            task = Task.model_validate(_PLACEHOLDERS | valid)
        except ValidationError:
            return None, diagnostics
    diagnostics += find_diagnostics(task)
    diagnostics += coercion_diagnostics(task, task.document, numerals)
    if "task_displayed_data" not in broken:  # Without the form, its inputs would be reported as unknown variables.
        diagnostics += find_tree_diagnostics(task)
    return None if diagnostics else task, diagnostics


def _limit_diagnostics(document: dict[str, Any]) -> list[Diagnostic]:
    """Runs before validation, and counts the values first, so that a huge document is rejected quickly."""
    values: list[Any] = [document]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > MAX_VALUES:
            return [Diagnostic((), f"The task holds more than {MAX_VALUES:,} values. Shorten it.")]
    if diagnostics := storage_diagnostics(document):
        return diagnostics
    try:
        size = len(canonical(document))
    except TypeError as error:
        return [Diagnostic((), f"A task holds JSON values only. {error}.")]
    return [Diagnostic((), f"The task is over {MAX_TASK_BYTES:,} bytes. Shorten it.")] if size > MAX_TASK_BYTES else []
