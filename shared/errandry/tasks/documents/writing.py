"""Writes JSON values as text that a person can edit, and that is read back as the same values."""

import io
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from errandry.formats import jsontext
from errandry.tasks.documents.document import DocumentSyntaxError
from errandry.tasks.documents.reading import parse_text

_LONG_CHARS = 100
# YAML 1.1 reads these as booleans, and an editor's library may follow it.
_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off|y|n)$)[^\W\d][^#]*")


def as_text(document: dict[str, Any]) -> str:
    """YAML, or else JSON: the YAML reader keeps a number such as 1e+21 as text."""
    with suppress(DocumentSyntaxError):
        again = parse_text(write_yaml(document, _style, list_indent=2), sys.maxsize)
        if not again.diagnostics and jsontext.dumps(again.value) == jsontext.dumps(document):
            return again.text
    return jsontext.spaced(document, indent=2) + "\n"


def _style(text: str) -> str | None:
    if not all(map(str.isprintable, text.split("\n"))):
        return '"'
    if "\n" in text or len(text) > _LONG_CHARS:
        return "|" if text.strip() == text.removesuffix("\n") else '"'
    return None if _PLAIN.fullmatch(text) else '"'


def write_yaml(value: Any, style: Callable[[str], str | None], list_indent: int = 0) -> str:
    """Keeps the order of keys, and writes no aliases.

    `style` gives each string's: `"`, `|` or None for plain. The library quotes a string that cannot have that style.
    """

    class Representer(SafeRepresenter):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def text(self, text: str) -> Any:
            return self.represent_scalar("tag:yaml.org,2002:str", text, style(text))

        def number(self, number: float | Decimal) -> Any:
            return self.represent_scalar("tag:yaml.org,2002:float", str(number))

    Representer.add_representer(str, Representer.text)
    Representer.add_representer(float, Representer.number)
    Representer.add_representer(Decimal, Representer.number)
    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = Representer, False, sys.maxsize
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(sequence=2 + list_indent, offset=list_indent)
    yaml.dump(value, written)
    return written.getvalue()
