"""Finds task files, tools and models that the database refers to but this host lacks, as after a partial restore."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import listing, quoted
from errandry.formats.jsontext import Json
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.store import Database, inventory
from errandry_services.doctor.files import Files
from errandry_services.doctor.finding import Finding


async def check(db: Database, settings: Settings, files: Files) -> AsyncIterator[tuple[str, Finding]]:
    try:
        tasks, tools = await inventory.tasks(db), await inventory.tool_names(db)
    except ErrandryError as error:
        yield "stored tasks", Finding(False, error.detail)
        return
    loaded = {task.version for task in files.tasks.values()}
    unchecked = [task for task in tasks if task["version"] not in loaded]
    for subject, diagnostics, summary in (
        (
            "stored tasks",
            [*_missing_files(unchecked, settings, files), *_missing_models(unchecked, settings)],
            f"{len(tasks)}, and none lacks its file or its model.",
        ),
        (
            "stored tools",
            [*_missing_tools(unchecked, tools, settings, files)],
            f"{len(tools)}, and none lacks its definition.",
        ),
    ):
        for text in diagnostics or [summary]:
            yield subject, Finding(not diagnostics, text)


def _missing_files(tasks: list[Json], settings: Settings, files: Files) -> Iterator[str]:
    broken = {path.name for path in files.errors}  # These have been reported.
    present = {task.name_for_system for task in files.tasks.values()}
    filed = [task for task in tasks if task["file"] and task["file"] not in broken]
    folder, fix = settings.tasks_dir, "Restore the tasks folder, and name it with ERRANDRY_TASKS_DIR."
    if missing := [f"{task['name']} ({task['file']})" for task in filed if task["name"] not in present]:
        yield f"The files of these tasks are not in {folder}. {fix}\n{listing(missing)}"
    if changed := [f"{task['name']} ({task['file']})" for task in filed if task["name"] in present]:
        yield f"These tasks are stored with another text than their files in {folder}. {fix}\n{listing(changed)}"


def _missing_models(tasks: list[Json], settings: Settings) -> Iterator[str]:
    users = defaultdict(list)
    for task in tasks:
        if task["model"] and task["model"] not in (DEFAULT_MODEL, *settings.models):
            users[task["model"]].append(_title(task))
    for model, titles in users.items():
        fix = "Restore errandry.toml, or add it to [models] there."
        yield f"No model is named {quoted(model)}, which these tasks use. {fix}\n{listing(titles)}"


def _missing_tools(tasks: list[Json], tools: list[str], settings: Settings, files: Files) -> Iterator[str]:
    users: dict[str, list[str]] = {name: [] for name in tools}
    for task in tasks:
        for name in task["tool_names"]:
            users.setdefault(name, []).append(_title(task))
    missing = [
        f"{name}, used by {', '.join(titles)}" if titles else name
        for name, titles in sorted(users.items())
        if name not in files.toolbox.specs
    ]
    if missing:
        fix = "Restore the tasks folder, errandry.toml and any package of tools; or take them out of their tasks."
        yield f"Nothing in {settings.tasks_dir / 'tools'} or the settings gives these tools. {fix}\n{listing(missing)}"


def _title(task: Json) -> str:
    return f"{task['name']} (tenant {task['tenant']})" if task["tenant"] else str(task["name"])
