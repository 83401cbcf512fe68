"""Tools that ship with Errandry. They take the same path as any other, consent included."""

from typing import Any


def one_text(name: str, description: str, max_chars: int) -> dict[str, Any]:
    """The schema of a tool that takes a single text."""
    text = {"type": "string", "minLength": 1, "maxLength": max_chars, "description": description}
    return {"type": "object", "properties": {name: text}, "required": [name]}
