"""Writes a case as YAML that is read back unchanged."""

import re

from errandry.formats.jsontext import Json
from errandry.tasks.documents.writing import write_yaml

_WORD = re.compile(r"(?!(?i:null|true|false)$)[A-Za-z][\w-]*", re.ASCII)


def as_yaml(case: Json) -> str:
    """A list of this one case."""
    return write_yaml([case], _style)


def _style(text: str) -> str | None:
    """Quotes all but single words, so that no text is read as anything else."""
    is_block = "\n" in text and text == text.strip() and all(map(str.isprintable, text.split("\n")))
    return "|" if is_block else None if _WORD.fullmatch(text) else '"'
