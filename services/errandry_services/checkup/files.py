"""Task and tool files, and what they name."""

from collections.abc import AsyncIterator

from errandry.effects import Json
from errandry.errors import ErrandryError
from errandry.faults import did_you_mean, quoted
from errandry.llm.probe import Finding
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.tasks.loading import load_folder
from errandry.tools import Toolbox, ToolContext


async def check(settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    """Loads every tool and reaches every MCP server, but calls no tool."""
    try:
        tasks, errors = load_folder(settings.tasks_dir)
    except ErrandryError as error:
        yield "tasks", Finding(False, error.detail)
        return
    async with Toolbox(settings, _no_drafts) as toolbox:
        await toolbox.refresh(patient=True)
    faults = [error.detail for error in errors.values()]
    for path, task in tasks.items():
        for name in task.tool_names:
            if name not in toolbox.specs:
                cure = did_you_mean(name, toolbox.specs) or " See `errandry tools check`."
                faults.append(f"{path}: no tool is named {quoted(name)}.{cure}")
        if task.model and task.model not in (DEFAULT_MODEL, *settings.models):
            faults.append(f"{path}: no model is named {quoted(task.model)}. Add it to [models] in errandry.toml.")
    for subject, problems, summary in (
        ("tasks", faults, f"{len(tasks)} in {settings.tasks_dir}."),
        ("tools", toolbox.problems, f"{len(toolbox.specs)} loaded."),
    ):
        for text in problems or [summary]:
            yield subject, Finding(not problems, text)


async def _no_drafts(context: ToolContext, query: str, limit: int) -> list[Json]:
    return []
