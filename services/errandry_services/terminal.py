"""Printing text that came from a model, a tool, a file or a server."""

import json
import re
from typing import Any

import click

from errandry.formats import jsontext

# Escape sequences could redraw the screen, and direction overrides could reorder what an approver reads.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Removes control characters and direction overrides."""
    return _UNSAFE.sub("", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def show(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def literal(value: Any) -> str:
    """JSON with every invisible character written as an escape, so that nothing is hidden."""
    text = jsontext.spaced(value)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def json_line(value: Any) -> str:
    """In ASCII, because many readers of JSON Lines also end a line at U+2028."""
    return re.sub(r"[^\x00-\x7e]+", lambda text: json.dumps(text[0])[1:-1], jsontext.spaced(value))


def json_document(value: Any) -> str:
    """Indented JSON that keeps every character, and is safe to print."""
    text = jsontext.spaced(value, indent=2)
    return _UNSAFE.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", text)
