"""Task and tool files, and what they name."""

from collections.abc import AsyncIterator

from errandry.errors import ErrandryError
from errandry.faults import quoted
from errandry.llm.probe import Finding
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.tasks.loading import load_folder
from errandry_services.toolbox import loaded_toolbox, unknown_tool


async def check(settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    """Loads every tool and reaches every MCP server, but calls no tool."""
    try:
        tasks, errors = load_folder(settings.tasks_dir)
    except ErrandryError as error:
        yield "tasks", Finding(False, error.detail)
        return
    toolbox = await loaded_toolbox(settings)
    faults = [error.detail for error in errors.values()]
    for path, task in tasks.items():
        faults += [f"{path}: {unknown_tool(name, toolbox)}" for name in task.tool_names if name not in toolbox.specs]
        if task.model and task.model not in (DEFAULT_MODEL, *settings.models):
            faults.append(f"{path}: no model is named {quoted(task.model)}. Add it to [models] in errandry.toml.")
    for subject, problems, summary in (
        ("tasks", faults, f"{len(tasks)} in {settings.tasks_dir}."),
        ("tools", toolbox.problems, f"{len(toolbox.specs)} loaded."),
    ):
        for text in problems or [summary]:
            yield subject, Finding(not problems, text)
