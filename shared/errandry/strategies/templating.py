"""The prompts of the short calls. Each template is a set of macros, and what is passed to one stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from errandry.conversation.calls import PromptMessage

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)

FREQUENT = ("facts", "intent", "tool_before", "question", "subject", "choice")
"""The templates that most turns use. Each begins with a word that no other does, so a server can cache them apart."""


@cache
def _module(template: str) -> Any:
    return _ENVIRONMENT.get_template(f"{template}.jinja").module


def render(template: str, macro: str, *arguments: Any, **named: Any) -> str:
    return str(getattr(_module(template), macro)(*arguments, **named)).strip()


def opening(template: str) -> list[PromptMessage]:
    """A template's system message and worked examples. They never change, so servers cache them."""
    return [PromptMessage("system", render(template, "system")), *examples(template)]


def examples(template: str) -> list[PromptMessage]:
    messages = []
    for question, answer in getattr(_module(template), "examples", ()):
        messages += [PromptMessage("user", str(question).strip()), PromptMessage("assistant", answer)]
    return messages
