"""Writes a case as YAML that is read back unchanged."""

import io
import re
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from errandry.evaluation.cases import MAX_CASES_BYTES
from errandry.formats.jsontext import Json

_WORD = re.compile(r"(?!(?i:null|true|false)$)[A-Za-z][\w-]*", re.ASCII)


class _Representer(SafeRepresenter):
    """Quotes all but single words, so that no text is read as anything else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        is_block = "\n" in text and text == text.strip() and all(map(str.isprintable, text.split("\n")))
        style = "|" if is_block else None if _WORD.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def number(self, number: float | Decimal) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:float", str(number))


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(float, _Representer.number)
_Representer.add_representer(Decimal, _Representer.number)


def as_yaml(case: Json) -> str:
    """A list of this one case."""
    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, MAX_CASES_BYTES
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump([case], written)
    return written.getvalue()
