"""The operator's tools, for commands that look at them and run none."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from errandry.conversation.context import ToolSpec
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.settings import Settings
from errandry.settings.file import require_tool_secrets
from errandry.tasks.model import Task
from errandry.tools.files import declared_specs

if TYPE_CHECKING:
    from errandry.tools import Toolbox


async def loaded_toolbox(settings: Settings, *, show_output: bool = False) -> "Toolbox":
    """Loads every tool and reaches every MCP server. The toolbox is closed again, but keeps what it found."""
    from errandry.tools import Toolbox

    require_tool_secrets()
    async with Toolbox(settings, _no_drafts, show_output=show_output) as toolbox:
        await toolbox.refresh(wait=True)
        return toolbox


async def task_specs(path: Path, task: Task, settings: Settings) -> dict[str, ToolSpec]:
    """The tools of the task in `path`. An unknown one is left out."""
    return await folder_specs(path.parent, task.tool_names, settings)


async def folder_specs(folder: Path, names: Collection[str], settings: Settings) -> dict[str, ToolSpec]:
    """The tools with these names, from the tasks folder's own `tools` if it has one. An unknown one is left out.

    Python and MCP tools are loaded only if tool files do not cover the names.
    """
    if (folder / "tools").is_dir():
        settings = settings.model_copy(update={"tasks_dir": folder})
    specs = {spec.name: spec for spec in declared_specs(settings)}
    if not specs.keys() >= set(names):
        specs = (await loaded_toolbox(settings)).specs
    return {name: specs[name] for name in names if name in specs}


def unknown_tool(name: str, toolbox: "Toolbox") -> str:
    fix = " Set [tools.search] in errandry.toml." if name == "web_search" else did_you_mean(name, toolbox.specs)
    return f"No tool is named {quoted(name)}.{fix or ' See `errandry tools list`.'}"


async def _no_drafts(*_: object) -> list[Any]:
    return []
