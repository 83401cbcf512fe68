"""The operator's tools, for commands that look at them and run none."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from errandry.conversation.context import ToolSpec
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.settings import Settings
from errandry.tasks.model import Task
from errandry.tools.files import declared_specs

if TYPE_CHECKING:
    from errandry.tools import Toolbox


async def loaded_toolbox(settings: Settings, *, show_output: bool = False) -> "Toolbox":
    """Loads every tool and reaches every MCP server. The toolbox is closed again, but keeps what it found."""
    from errandry.tools import Toolbox

    async with Toolbox(settings, _no_drafts, show_output=show_output) as toolbox:
        await toolbox.refresh(wait=True)
        return toolbox


async def task_specs(path: Path, task: Task, settings: Settings) -> dict[str, ToolSpec]:
    """The tools of the task in `path`, from the `tools` folder beside it if there is one. An unknown one is left out.

    Python and MCP tools are loaded only if tool files do not cover the task.
    """
    if (path.parent / "tools").is_dir():
        settings = settings.model_copy(update={"tasks_dir": path.parent})
    specs = {spec.name: spec for spec in declared_specs(settings)}
    if not specs.keys() >= set(task.tool_names):
        specs = (await loaded_toolbox(settings)).specs
    return {name: specs[name] for name in task.tool_names if name in specs}


def unknown_tool(name: str, toolbox: "Toolbox") -> str:
    fix = " Set [tools.search] in errandry.toml." if name == "web_search" else did_you_mean(name, toolbox.specs)
    return f"No tool is named {quoted(name)}.{fix or ' See `errandry tools list`.'}"


async def _no_drafts(*_: object) -> list[Any]:
    return []
