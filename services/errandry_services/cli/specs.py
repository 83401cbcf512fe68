"""The tools that a task names, for commands that build its prompts and run no tool."""

from typing import Any

from errandry.settings import Settings
from errandry.situation import ToolSpec
from errandry.tasks.model import Task
from errandry.tools.files import declared_specs


async def task_specs(task: Task, settings: Settings) -> dict[str, ToolSpec]:
    """An unknown tool is left out. Python and MCP tools are loaded only if tool files do not cover the task."""
    specs = {spec.name: spec for spec in declared_specs(settings)}
    if not specs.keys() >= set(task.tool_names):
        from errandry.tools import Toolbox

        async with Toolbox(settings, _no_drafts) as toolbox:
            await toolbox.refresh(patient=True)
            specs = toolbox.specs
    return {name: specs[name] for name in task.tool_names if name in specs}


async def _no_drafts(*_: object) -> list[Any]:
    return []
