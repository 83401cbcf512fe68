"""Errandry's public Python names. Each is loaded on first use, so that importing one costs only its own weight."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from errandry.chat_templates import render_chat_template
    from errandry.client import AsyncClient, Client
    from errandry.errors import ErrandryError
    from errandry.graphs.chat import AsyncChatClient, ChatClient
    from errandry.graphs.decision_tree import AsyncDecisionTree, DecisionTree
    from errandry.tools.call import Outcome, ToolContext
    from errandry.tools.python.decorator import tool

__version__ = "0.1.0"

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
    "render_chat_template",
    "tool",
]

_HOMES = {
    "AsyncChatClient": "errandry.graphs.chat",
    "AsyncClient": "errandry.client",
    "AsyncDecisionTree": "errandry.graphs.decision_tree",
    "ChatClient": "errandry.graphs.chat",
    "Client": "errandry.client",
    "DecisionTree": "errandry.graphs.decision_tree",
    "ErrandryError": "errandry.errors",
    "Outcome": "errandry.tools.call",
    "render_chat_template": "errandry.chat_templates",
    "ToolContext": "errandry.tools.call",
    "tool": "errandry.tools.python.decorator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'errandry' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
