"""The little Markdown that generated pages need."""

import inspect
import json


def document(title, *parts):
    note = "<!-- Written by scripts/regenerate, from the code and tests/docs/reference. Edit those instead. -->"
    return "\n\n".join([f"# {title}", note, *(inspect.cleandoc(part) for part in parts if part)]) + "\n"


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def sentences(*parts):
    return " ".join(part for part in parts if part)


def either(words):
    *most, last = words
    return f"{', '.join(most)} or {last}" if most else last


def literal(value):
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def _cell(text):
    return " ".join((text or "").split()).replace("|", "\\|")
