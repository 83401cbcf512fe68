"""Finds and checks all the tasks, tools and cases that `errandry eval` is to run."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.evaluation.cases import SUFFIXES, load_cases
from errandry.evaluation.model import Member
from errandry.evaluation.suites import Suite, cases_beside
from errandry.formats.diagnostics import quoted
from errandry.settings import Settings
from errandry.tasks.assistants import unserved_tasks
from errandry.tasks.loading import find_task, load_folder
from errandry.tasks.model import Task
from errandry_services.terminal import show
from errandry_services.toolbox import folder_specs


def wanted_folder(wanted: str | None, settings: Settings) -> Path | None:
    """The folder that the argument names, or None if it names a task. A task's name wins over a folder's."""
    if wanted is None:
        return settings.tasks_dir
    if not wanted or not Path(wanted).is_dir():
        return None
    may_be_task = wanted == Path(wanted).name and settings.tasks_dir.is_dir()
    tasks = load_folder(settings.tasks_dir)[0].values() if may_be_task else ()
    return None if any(task.name_for_system == wanted for task in tasks) else Path(wanted)


def task_suites(wanted: str, cases_path: Path | None, settings: Settings) -> list[Suite]:
    path, task = find_task(wanted, settings.tasks_dir)
    if not (cases_path := cases_path or cases_beside(path, task.name_for_system)):
        usual = path.parent / "cases" / f"{path.stem}.yaml"
        raise ErrandryError("invalid_cases", f"This task has no cases. Write them in {usual}, or name their file.")
    return _suites(path.parent, {path: (task, cases_path)}, [], settings)


def folder_suites(folder: Path, settings: Settings) -> list[Suite]:
    tasks, errors = load_folder(folder, settings.tasks_dir)
    files = {path: (task, found) for path, task in tasks.items() if (found := cases_beside(path, task.name_for_system))}
    if not files and not errors:
        usual = folder / "cases" / "TASK.yaml"
        raise ErrandryError("invalid_cases", f"No task in {folder} has cases. Write a task's cases in {usual}.")
    suites = _suites(folder, files, list(errors.values()), settings)
    if without := [task.name_for_system for path, task in tasks.items() if path not in files]:
        show(f"Not run, for lack of cases: {', '.join(without)}", err=True)
    used = {cases_path for _, cases_path in files.values()}
    for path in sorted(set((folder / "cases").glob("[!.~]*")) - used):
        if path.suffix.lower() in SUFFIXES:
            show(f"Not run: {path}. A task has one file of cases, which is named after it.", err=True)
    return suites


def _suites(
    folder: Path, files: Mapping[Path, tuple[Task, Path]], errors: list[ErrandryError], settings: Settings
) -> list[Suite]:
    """Raises one error that lists `errors` and those of every file."""
    listed = {name for task, _ in files.values() for name in task.tasks}
    folders = [each for each in (settings.tasks_dir, folder) if listed and each.is_dir()]
    known = {
        task.name_for_system: task for each in folders for task in load_folder(each, settings.tasks_dir)[0].values()
    }
    tasks = [*(task for task, _ in files.values()), *(known[name] for name in listed & known.keys())]
    specs = asyncio.run(folder_specs(folder, {name for task in tasks for name in task.tool_names}, settings))

    def with_tools(path: Path, task: Task) -> Member:
        if name := next((name for name in task.tool_names if name not in specs), None):
            detail = f"{path}: The task's tool {quoted(name)} is unknown. Run `errandry tools check`."
            raise ErrandryError("unknown_tool", detail)
        return Member(task, [specs[name] for name in task.tool_names])

    suites = []
    for path, (task, cases_path) in files.items():
        try:
            assistants = [name for name, each in known.items() if each.tasks]
            for diagnostic in unserved_tasks(task, known, assistants, " Run `errandry tasks check` on its folder."):
                raise ErrandryError("invalid_task", f"{path}: {diagnostic}")
            tools, members = with_tools(path, task).tools, {name: with_tools(path, known[name]) for name in task.tasks}
            suites.append(Suite(task, tools, load_cases(cases_path, task, tools, members), cases_path, folder, members))
        except ErrandryError as error:
            errors = [*errors, error]
    if errors:
        raise ErrandryError(errors[0].code, "\n".join(error.detail for error in errors))
    return suites
