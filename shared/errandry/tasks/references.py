"""Warnings about what a task names outside its own file: tools and other tasks. No tool's code is run."""

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.faults import Fault, did_you_mean, quoted
from errandry.tasks.checks import tools_key
from errandry.tasks.loading import load_folder
from errandry.tasks.model import Task
from errandry.text import read_text

BUILT_IN_TOOLS = ("read_page", "search_drafts", "web_search")


class Neighbours:
    """What one tasks folder defines. `declared_tools` are the names in its `tools/*.json`."""

    def __init__(self, folder: Path, declared_tools: list[str]) -> None:
        self._folder = folder
        in_python = [name for path in folder.glob("tools/*.py") if path.is_file() for name in _decorated(path)]
        self._tools = {*BUILT_IN_TOOLS, *declared_tools, *in_python}

    @cached_property
    def _tasks(self) -> set[str]:
        return {task.name_for_system for task in load_folder(self._folder)[0].values()}

    def warnings(self, task: Task) -> Iterator[Fault]:
        for index, name in enumerate(task.tool_names):
            if name not in self._tools:
                place = (tools_key(task), index, "tool_name") if index < len(task.tools) else ("tree",)
                cure = did_you_mean(name, self._tools) or " Add it, unless an MCP server or a package supplies it."
                yield Fault(place, f"no tool in {self._folder / 'tools'} is named {quoted(name)}.{cure}")
        for index, action in enumerate(task.actions):
            if action.task and action.task not in self._tasks:
                cure = did_you_mean(action.task, self._tasks) or " Add it, unless it is pushed to the gateway."
                yield Fault(("actions", index, "task"), f"no task in this folder is named {quoted(action.task)}.{cure}")


def _decorated(path: Path) -> Iterator[str]:
    """The names that `@tool` gives, as far as reading the source can tell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(read_text(path, 1_000_000))
    except (ErrandryError, SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for function in ast.walk(module):
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        for decorator in function.decorator_list:
            called, options = (
                (decorator.func, decorator.keywords) if isinstance(decorator, ast.Call) else (decorator, [])
            )
            if ast.unparse(called) in ("tool", "errandry.tool"):
                name = next((option.value for option in options if option.arg == "name"), None)
                yield str(name.value) if isinstance(name, ast.Constant) else function.name
