"""A toolbox over a scratch tasks folder, with no store and no worker."""

import json
import textwrap
from pathlib import Path
from typing import Any

import psutil

from errandry.conversation.context import User
from errandry.settings import Settings
from errandry.tools import Outcome, Toolbox, ToolContext

CONTEXT = ToolContext("acme", "conversation-1", User(id="u1", timezone="Europe/Oslo"), "approval-1", {"plan": "gold"})
MCP_SERVER = str(Path(__file__).with_name("mcp_server.py"))


class Workbench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.drafts: list[dict[str, Any]] = []
        self.searches: list[tuple[ToolContext, str]] = []
        self._opened: list[Toolbox] = []
        (folder / "tools").mkdir(parents=True)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / "tools" / name
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def declare(self, name: str = "reserve", **fields: Any) -> Path:
        return self.write(f"{name}.json", json.dumps({"name": name, "description": "Books", "kind": "http"} | fields))

    async def open(self, **tools: Any) -> Toolbox:
        self.settings = Settings(tasks_dir=self.folder, tools=tools)
        self.toolbox = await Toolbox(self.settings, self._search).__aenter__()
        self._opened.append(self.toolbox)
        await self.toolbox.refresh(wait=True)
        return self.toolbox

    async def run(self, tool: str = "reserve", /, **arguments: Any) -> Outcome:
        if not self._opened:
            await self.open()
        return await self.toolbox.run(tool, self.toolbox.specs[tool].fingerprint, arguments, CONTEXT)

    async def close(self) -> None:
        while self._opened:
            await self._opened.pop().__aexit__(None, None, None)

    async def _search(self, context: ToolContext, query: str, limit: int) -> list[dict[str, Any]]:
        self.searches.append((context, query))
        return self.drafts[:limit]


def is_gone(pid: int | str) -> bool:
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
