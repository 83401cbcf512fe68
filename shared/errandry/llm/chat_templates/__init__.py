"""Hugging Face chat templates, rendered as `transformers` renders them. See docs/models.md."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from errandry.llm.chat_templates.loading import load_chat_template
from errandry.llm.chat_templates.rendering import ChatTemplate

__all__ = ["render_chat_template"]


def render_chat_template(template: str | PathLike[str], messages: Sequence[Any], **variables: Any) -> str:
    """The text that `tokenizer.apply_chat_template(messages, tokenize=False, **variables)` gives.

    `template` is Jinja source, a built-in name, a file, a tokenizer's folder or a hub name. A message is a mapping, a
    dataclass or a pydantic model. Raises `ErrandryError`.
    """
    if isinstance(template, str) and ("{{" in template or "{%" in template):
        return ChatTemplate({"default": template}).render(messages, **variables)
    return load_chat_template(template).render(messages, **variables)
