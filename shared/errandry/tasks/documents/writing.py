"""Writes JSON values as text that a person can edit, and that is read back as the same values."""

import io
import re
import sys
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


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        """The library still quotes a text that cannot have the style asked for."""
        style: str | None
        if not all(map(str.isprintable, text.split("\n"))):
            style = '"'
        elif "\n" in text or len(text) > _LONG_CHARS:
            style = "|" if text.strip() == text.removesuffix("\n") else '"'
        else:
            style = None if _PLAIN.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def number(self, number: Decimal) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:float", str(number))


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(Decimal, _Representer.number)


def as_text(document: dict[str, Any]) -> str:
    """YAML, or else JSON: the YAML reader keeps a number such as 1e+21 as text."""
    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, sys.maxsize
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(sequence=4, offset=2)
    yaml.dump(document, written)
    with suppress(DocumentSyntaxError):
        again = parse_text(written.getvalue(), sys.maxsize)
        if not again.diagnostics and jsontext.dumps(again.value) == jsontext.dumps(document):
            return again.text
    return jsontext.spaced(document, indent=2) + "\n"
