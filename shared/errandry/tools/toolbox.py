"""Every tool that this process can run, and the one way to run them."""

import asyncio
import logging
import os
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any, Self

from errandry.conversation.context import ToolSpec
from errandry.errors import ErrandryError
from errandry.formats.schemas import argument_diagnostic
from errandry.runtime.children import Children
from errandry.settings import Settings
from errandry.settings.tools import ToolRules
from errandry.tools import web
from errandry.tools.builtin.drafts import SearchDrafts, drafts_tool
from errandry.tools.builtin.pages import page_tool
from errandry.tools.builtin.remind import SetReminder, remind_tool
from errandry.tools.builtin.search import search_tool
from errandry.tools.call import CHANGED, Invocation, Outcome, Tool, ToolContext
from errandry.tools.files import HttpFile, Stamps, read_folder, stamps, with_consent
from errandry.tools.http import HttpTool
from errandry.tools.python.module import PythonModule
from errandry.tools.results import cleaned, stack_of, url_passwords
from errandry.tools.supplier import Supplier

if TYPE_CHECKING:
    from errandry.tools.mcp.server import Server

ENTRY_POINTS = "errandry.tools"

_FIRST_WAIT_S = 15
_IMPORTS_AT_ONCE = 8

logger = logging.getLogger(__name__)


class Toolbox:
    """An async context manager. It knows no tool until the first `refresh`.

    What tools and MCP servers print may hold secrets and users' data. It is discarded, unless `show_output` sends it to
    standard error. Set that only when standard error is not logged.
    """

    def __init__(
        self,
        settings: Settings,
        search_drafts: SearchDrafts,
        *,
        set_reminder: SetReminder | None = None,
        show_output: bool = False,
    ) -> None:
        self.specs: dict[str, ToolSpec] = {}
        self.origins: dict[str, str] = {}
        self.problems: list[str] = []
        self.complete = False
        self.unlisted: list[str] = []
        """The tool-name prefix of each MCP server whose tools this process has not listed yet."""
        self.files: Stamps = {}
        """Those in the tools folder."""
        self._settings = settings
        self._search_drafts = search_drafts
        self._set_reminder = set_reminder
        self._show_output = show_output
        self._folder = settings.tasks_dir.absolute() / "tools"
        self._wait_until = time.monotonic() + _FIRST_WAIT_S
        self._children = Children(show_output)
        self._imports = asyncio.Semaphore(_IMPORTS_AT_ONCE)
        self._resources = AsyncExitStack()
        self._builtins, self._declared = Supplier(), Supplier()
        self._declared_stamps: Stamps = {}
        self._entry_points: list[str] = []
        self._modules: dict[str, PythonModule] = {}
        self._servers: list[Server] = []

    async def __aenter__(self) -> Self:
        settings = self._settings.tools
        self._entry_points = sorted(point.value for point in metadata.entry_points(group=ENTRY_POINTS))
        if settings.mcp:
            # The import takes a second, so it is done only if MCP is used, and off the event loop.
            module = await asyncio.to_thread(import_module, "errandry.tools.mcp.server")
            self._servers = [
                module.Server(name, each, settings.start_timeout_s, self._show_output)
                for name, each in settings.mcp.items()
            ]
        self._resources.push_async_callback(self._children.close)
        self._session = await self._resources.enter_async_context(web.open_session())
        guarded = await self._resources.enter_async_context(web.guarded_session(settings.page_networks))
        makers = {"web_search": partial(search_tool, settings.search, self._session)} if settings.search else {}
        makers["read_page"] = partial(page_tool, guarded, self._children)
        makers["search_drafts"] = partial(drafts_tool, self._search_drafts, settings.max_output_chars)
        makers["remind"] = partial(remind_tool, self._set_reminder)
        tools, problems = [], []
        for name, make in makers.items():
            try:
                tools.append(make(settings.builtin.get(name, ToolRules())))
            except ValueError as error:
                problems.append(f"tools.builtin.{name}: {error}")
        self._builtins.tools, self._builtins.problems = tools, problems
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._resources:
            await asyncio.gather(*(supplier.close() for supplier in self._suppliers))

    async def refresh(self, wait: bool = False) -> bool:
        """Reloads the tools that changed, and returns whether `specs` changed.

        The first call waits a while for files and servers to load; later calls wait only if `wait` is true. While
        any is loading, `complete` is false, and a tool that is missing from `specs` may still exist.
        """
        await self._check()
        for supplier in self._suppliers:
            await supplier.loaded(None if wait else max(self._wait_until - time.monotonic(), 0))
        tools: dict[str, Tool] = {}
        self.problems = [problem for supplier in self._suppliers for problem in supplier.problems]
        for supplier in self._suppliers:
            for tool in supplier.tools:
                if self._evades_rules(supplier, tool):
                    table = f"[tools.builtin.{tool.spec.name}]"
                    self.problems.append(f"{tool.origin}: {table} does not apply to it; move those rules, or rename it")
                    continue
                first = tools.setdefault(tool.spec.name, tool)
                if first is not tool and supplier is not self._builtins:
                    self.problems.append(f"{tool.origin}: {first.origin} already defines {tool.spec.name}; rename one")
        self._wait_until = 0
        self.complete = not any(supplier.busy for supplier in self._suppliers)
        self.unlisted = [server.prefix for server in self._servers if not server.has_listed]
        before = self.specs
        self.specs = {name: with_consent(tool.spec, self._settings) for name, tool in tools.items()}
        self.origins = {name: tool.origin for name, tool in tools.items()}
        return self.specs != before

    async def run(self, name: str, fingerprint: str, arguments: Mapping[str, Any], context: ToolContext) -> Outcome:
        """Sends one call, at most once. Any error is reported in the outcome."""
        tool = await self._find(name)
        if tool is None or tool.spec.fingerprint != fingerprint:
            # Another worker may have published the tool from a newer MCP listing than this process has.
            outages = [await server.relist() for server in self._servers if name.startswith(server.prefix)]
            tool = await self._find(name)
            if tool is None or tool.spec.fingerprint != fingerprint:
                return next(filter(None, outages), CHANGED)
        outcome = await _attempt(tool, dict(arguments), context)
        return cleaned(
            outcome, [*tool.secrets, *url_passwords(os.environ.values())], self._settings.tools.max_output_chars
        )

    @property
    def _suppliers(self) -> list[Supplier]:
        """In order of precedence, so an operator's tool replaces a built-in one of the same name."""
        return [self._declared, *self._modules.values(), *self._servers, self._builtins]

    def _evades_rules(self, supplier: Supplier, tool: Tool) -> bool:
        """Whether `tool` would replace a built-in tool that the operator wrote rules for, and so drop those rules."""
        return supplier is not self._builtins and tool.spec.name in self._settings.tools.builtin

    async def _find(self, name: str) -> Tool | None:
        """The tool as it is defined now, which may not be as it was at the last `refresh`."""
        await self._check()
        while True:
            found = [(each, tool) for each in self._suppliers for tool in each.tools if tool.spec.name == name]
            found = [pair for pair in found if not self._evades_rules(*pair)]
            awaited = [found[0][0]] if found else self._suppliers
            if not (loading := [each.loading for each in awaited if each.loading and each.busy]):
                return found[0][1] if found else None
            await asyncio.wait(loading, return_when=asyncio.FIRST_COMPLETED)

    async def _check(self) -> None:
        if (declared := stamps(self._folder, "*.json")) != self._declared_stamps:
            self._read_declared()  # It may wait for a schema's check, and other calls must not skip it meanwhile.
            self._declared_stamps = declared
        for server in self._servers:
            server.check()
        code = stamps(self._folder, "*.py") | stamps(self._folder, "[!.]*/*.py")
        self.files = declared | code
        files = [str(path) for path in code if path.parent == self._folder and not path.name.startswith("_")]
        targets = dict.fromkeys((*files, *self._entry_points))
        removed = [module for target, module in self._modules.items() if target not in targets]
        self._modules = {
            target: self._modules.get(target)
            or PythonModule(target, self._settings.tools, self._children, self._imports)
            for target in targets
        }
        for module in self._modules.values():
            module.check(code)
        for module in removed:
            await module.close()

    def _read_declared(self) -> None:
        files, problems = read_folder(self._folder)
        tools = []
        for path, file in files.items():
            if isinstance(file, HttpFile):
                run = HttpTool(file, self._session, self._settings.tools.max_output_chars)
                tools.append(file.tool(file.kind, str(path), run, run.secrets))
                if diagnostic := run.diagnostic():
                    problems.append(f"{path}: {diagnostic}")
            else:
                tools.append(file.tool(file.kind, str(path), _left_to_caller))
        self._declared.tools, self._declared.problems = tools, problems


async def _left_to_caller(call: Invocation) -> Outcome:
    return call.broken("This tool is run by the calling backend, not by Errandry")


def configuration(settings: Settings) -> object:
    """What decides, beside the files, which tools there are: the settings, and the installed packages of tools."""
    points = metadata.entry_points(group=ENTRY_POINTS)
    return [
        settings.tools.model_dump_json(),
        sorted((point.value, point.dist and point.dist.version) for point in points),
    ]


def _argument_diagnostic(tool: Tool, arguments: dict[str, Any]) -> str | None:
    """The model reads this, so it never quotes a bound value."""
    diagnostic = argument_diagnostic(tool.parameters, arguments)
    if not (diagnostic and tool.spec.bind):
        return diagnostic
    bound = ", ".join(tool.spec.bind)
    own = argument_diagnostic(tool.spec.parameters, tool.spec.unbound(arguments))
    return own or f"A bound argument ({bound}) is missing, or does not fit the tool's schema."


async def _attempt(tool: Tool, arguments: dict[str, Any], context: ToolContext) -> Outcome:
    call = Invocation(tool.spec, arguments, context, asyncio.timeout(tool.spec.timeout_s))
    try:
        if diagnostic := _argument_diagnostic(tool, arguments):
            return Outcome("failed", f"Not run. {diagnostic}")
        async with call.deadline:
            return await tool.run(call)
    except ErrandryError as error:
        return call.broken(error.detail.removesuffix("."))
    except Exception as error:  # An approval must get its outcome, whatever a library raises.
        if call.deadline.expired():
            late = f"No answer came within {tool.spec.timeout_s:g} s"
            return call.broken(late if call.sent else "The tool could not be reached or started in time")
        logger.error("Tool %s: unexpected %s\n%s", tool.spec.name, type(error).__name__, stack_of(error))
        return call.broken(f"An unexpected {type(error).__name__} occurred")
