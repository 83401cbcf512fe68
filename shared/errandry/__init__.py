"""Errandry's public Python names. Each is loaded on first use, so that importing one does not load the others."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from errandry.client import AsyncClient, Client
    from errandry.elm.chat import AsyncChatClient, ChatClient
    from errandry.elm.decision_tree import AsyncDecisionTree, DecisionTree
    from errandry.errors import ErrandryError
    from errandry.llm.chat_templates import render_chat_template
    from errandry.tools.call import Outcome, ToolContext, ToolError
    from errandry.tools.python.decorator import tool

__version__ = "0.2.0"

__all__ = [
    "AsyncChatClient",
    "AsyncClient",
    "AsyncDecisionTree",
    "ChatClient",
    "Client",
    "DecisionTree",
    "ErrandryError",
    "Outcome",
    "ToolContext",
    "ToolError",
    "render_chat_template",
    "tool",
]

_MODULES = {
    "AsyncChatClient": "errandry.elm.chat",
    "AsyncClient": "errandry.client",
    "AsyncDecisionTree": "errandry.elm.decision_tree",
    "ChatClient": "errandry.elm.chat",
    "Client": "errandry.client",
    "DecisionTree": "errandry.elm.decision_tree",
    "ErrandryError": "errandry.errors",
    "Outcome": "errandry.tools.call",
    "render_chat_template": "errandry.llm.chat_templates",
    "ToolContext": "errandry.tools.call",
    "ToolError": "errandry.tools.call",
    "tool": "errandry.tools.python.decorator",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'errandry' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
