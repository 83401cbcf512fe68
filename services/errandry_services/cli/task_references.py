"""What a task names outside its own file: tools, a model and other tasks. No tool's code is run."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, did_you_mean, quoted
from errandry.formats.text_files import read_text
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.settings.tools import BUILTIN_TOOLS
from errandry.tasks.assistants import unserved_tasks
from errandry.tasks.checks import tools_key
from errandry.tasks.knowledge import folder_documents
from errandry.tasks.loading import load_folder
from errandry.tasks.model import Task

_BESIDE = " Put its file beside this one, or check both at once."


class KnownNames:
    """The tools, models and tasks that a task may name: those in `folders` and the settings, plus `tools` and `tasks`.

    `has_packages` says whether an installed package supplies tools.
    """

    def __init__(
        self,
        folders: Collection[Path],
        settings: Settings,
        tools: Collection[str],
        tasks: Collection[Task],
        has_packages: bool,
    ) -> None:
        self._has_packages = has_packages
        self._folders, self._settings, self._given_tasks = folders, settings, tasks
        modules = (path for folder in folders for path in folder.glob("tools/[!_.]*.py") if path.is_file())
        in_python = {name for path in modules for name in _decorated(path)}
        built_in = {name for name in BUILTIN_TOOLS if name != "web_search" or settings.tools.search}
        self._has_computed_names = None in in_python
        self._tools = {*built_in, *tools, *filter(None, in_python)}

    def missing(self, task: Task) -> Iterator[Diagnostic]:
        """Yields a diagnostic for each unknown name, except a tool that code or an MCP server may supply."""
        for index, name in enumerate(task.tool_names):
            if name not in self._tools and not self._may_be_supplied(name):
                place = (tools_key(task), index, "tool_name") if index < len(task.tools) else ("tree",)
                fix = did_you_mean(name, self._tools) or " Add it to the `tools` folder."
                fix = " Set [tools.search] in errandry.toml." if name == "web_search" else fix
                yield Diagnostic(place, f"no tool is named {quoted(name)}.{fix}")
        models = (DEFAULT_MODEL, *self._settings.models)
        if task.model and task.model not in models:
            fix = did_you_mean(task.model, models) or " Add it to [models] in errandry.toml."
            yield Diagnostic(("model",), f"no model is named {quoted(task.model)}.{fix}")
        for index, action in enumerate(task.actions):
            if action.task and action.task not in self._tasks:
                fix = did_you_mean(action.task, self._tasks) or _BESIDE
                yield Diagnostic(("actions", index, "task"), f"no task is named {quoted(action.task)}.{fix}")
        if task.tasks:
            yield from unserved_tasks(
                task, self._tasks, [name for name, each in self._tasks.items() if each.tasks], _BESIDE
            )

    def warnings(self, task: Task) -> Iterator[Diagnostic]:
        """Missing knowledge, and what would make an assistant choose badly or work otherwise than its tasks."""
        for index, name in enumerate(task.knowledge):
            if name not in (known := self._collections):
                fix = did_you_mean(name, known) or " Put them there, or upload them with `errandry knowledge push`."
                yield Diagnostic(("knowledge", index), f"knowledge/{name}/ has no documents.{fix}")
        if not (tasks := [self._tasks[name] for name in task.tasks if name in self._tasks]):
            return
        from errandry.strategies.assistant.ranking import Ranker  # It loads NumPy.

        found = Ranker(tasks).overlaps()
        pairs = {(one.name_for_system, other.name_for_system): texts for one, other, *texts in found}
        for (one, other), (example, text) in pairs.items():
            yield Diagnostic(
                ("tasks", task.tasks.index(one)),
                f"The examples of {quoted(one)} and {quoted(other)} overlap: {quoted(example)} is like {quoted(text)}. "
                "Reword one, or users will be asked which they mean.",
            )
        for each in tasks:
            if each.summarize and not task.summarize:
                detail = "has `summarize`, but a conversation's summary is its assistant's. Set it in this file."
                yield Diagnostic(("tasks", task.tasks.index(each.name_for_system)), detail)

    @cached_property
    def _collections(self) -> set[str]:
        return {name for folder in self._folders for name, found in folder_documents(folder).items() if found}

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        folders = (load_folder(folder, self._settings.tasks_dir)[0] for folder in self._folders if folder.is_dir())
        found = (task for tasks in folders for task in tasks.values())
        return {task.name_for_system: task for task in (*found, *self._given_tasks)}

    def _may_be_supplied(self, name: str) -> bool:
        prefixes = tuple(f"{_plain(server)}_" for server in self._settings.tools.mcp)
        in_mcp = _plain(name).startswith(prefixes)
        return in_mcp or self._has_computed_names or self._has_packages


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _decorated(path: Path) -> Iterator[str | None]:
    """Yields the name of each `@tool` in the file, and None if some tool's name cannot be read from the source."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(read_text(path, 1_000_000))))
    except (ErrandryError, SyntaxError, ValueError, RecursionError, MemoryError):
        return
    aliases = {"tool", *(node.asname for node in nodes if isinstance(node, ast.alias) and node.name == "tool")}
    uses: set[ast.AST] = {
        node
        for node in nodes
        if (isinstance(node, ast.Name) and node.id in aliases)
        or (isinstance(node, ast.Attribute) and node.attr == "tool")
    }
    for function in nodes:
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        for decorator in function.decorator_list:
            called, options = (
                (decorator.func, decorator.keywords) if isinstance(decorator, ast.Call) else (decorator, [])
            )
            named = (option.value for option in options if option.arg in ("name", None))
            name = next(named, ast.Constant(function.name))
            if called in uses and isinstance(name, ast.Constant):
                uses.remove(called)
                yield str(name.value)
    if uses:
        yield None
