"""From a document, a file or a folder to tasks, with every fault reported at once."""

from itertools import islice
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from errandry.documents import MAX_VALUES, YAML_SUFFIXES, Document, read_document
from errandry.errors import ErrandryError
from errandry.faults import MAX_LISTED, Fault, did_you_mean, listing, quoted, storage_faults, validation_faults
from errandry.tasks.checks import find_faults, find_tree_faults, find_warnings
from errandry.tasks.model import Task

MAX_TASK_BYTES = 1_000_000
SUFFIXES = (".json", *YAML_SUFFIXES)

_STAND_INS = {"name_for_system": "-", "definition_for_system": "-", "final_instruction": "-"}


def parse_task(document: Any) -> Task:
    """Raises `invalid_task`."""
    task, faults = _examine(document)
    if task is None:
        raise ErrandryError("invalid_task", listing(faults))
    return task


def read_task(path: Path) -> tuple[Task, Document]:
    """The task in a file, and the lines of its parts. Raises `invalid_task`."""
    try:
        document = read_document(path, MAX_TASK_BYTES)
    except ErrandryError as error:
        raise ErrandryError("invalid_task", error.detail) from None
    task, faults = _examine(document.value)
    if task is None or document.faults:
        raise ErrandryError("invalid_task", listing(document.report(document.faults + faults)))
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
    """The good files of a folder, and the broken ones."""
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
    """Of the files in one folder that share a task's name, the one named after it wins, so a stray copy never does."""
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
    cure = did_you_mean(wanted, paths) or " Give a task's name or its file."
    unknown = ErrandryError("task_not_found", f"No task in {folder} is named {quoted(wanted)}.{cure}")
    raise next((error for path, error in errors.items() if path.stem == wanted), unknown)


def task_warnings(task: Task) -> list[str]:
    return [str(warning) for warning in islice(find_warnings(task), MAX_LISTED)]


def _examine(document: Any) -> tuple[Task | None, list[Fault]]:
    if not isinstance(document, dict):
        return None, [Fault((), "A task is one object with named fields, such as name_for_system. Write it so.")]
    if faults := _limit_faults(document):
        return None, faults
    broken: set[str | int] = set()
    try:
        task = Task.model_validate(document)
    except ValidationError as error:
        # The sound fields still go through the deeper checks, so that one run shows everything.
        faults = validation_faults(error, document)
        broken = {fault.place[0] for fault in faults if fault.place}
        sound = {key: value for key, value in document.items() if key not in broken and value is not None}
        try:
            task = Task.model_validate(_STAND_INS | sound)
        except ValidationError:
            return None, faults
    faults += find_faults(task)
    if "task_displayed_data" not in broken:  # Without the form, its inputs would be reported as unknown variables.
        faults += find_tree_faults(task)
    return None if faults else task, faults


def _limit_faults(document: dict[str, Any]) -> list[Fault]:
    """Checked first, and counting before all, so that a huge document is refused at once."""
    values: list[Any] = [document]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > MAX_VALUES:
            return [Fault((), f"The task holds more than {MAX_VALUES:,} values. Shorten it.")]
    if faults := storage_faults(document):
        return faults
    try:
        size = len(orjson.dumps(document))
    except orjson.JSONEncodeError as error:
        return [Fault((), f"A task holds JSON values only. {error}.")]
    return [Fault((), f"The task is over {MAX_TASK_BYTES:,} bytes. Shorten it.")] if size > MAX_TASK_BYTES else []
