"""Reads a JSON or YAML file as plain JSON values, and remembers the line of each."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.faults import Fault, Place, quoted
from errandry.text import MAX_JSON_DEPTH, read_text

YAML_SUFFIXES = (".yaml", ".yml")
MAX_VALUES = 20_000
"""The most values in what people write by hand: a task, or any YAML."""
TOO_DEEP = f"is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it."

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s\[\]{}:,"]+|[\[\]{},\n]')


class SyntaxFault(ValueError):
    """Text that cannot be read as a document."""

    def __init__(self, line: int, text: str) -> None:
        super().__init__(text)
        self.line = line


@dataclass(frozen=True, slots=True)
class Document:
    """`faults` are keys written twice, one of which was lost. `warnings` are texts that may have been cut short."""

    path: Path
    value: Any
    lines: dict[Place, int]
    faults: list[Fault]
    warnings: list[Fault] = field(default_factory=list)

    def line(self, place: Place) -> int:
        """The line of `place`, or of the nearest thing around it if it was not written."""
        return next((self.lines[place[:end]] for end in range(len(place), -1, -1) if place[:end] in self.lines), 1)

    def report(self, faults: list[Fault], label: str = "") -> list[str]:
        ordered = sorted(faults, key=lambda fault: self.line(fault.place))
        return [f"{self.path}:{self.line(fault.place)}: {label}{fault}" for fault in ordered]


def repeated_key(place: Place, first_line: int) -> Fault:
    return Fault(place, f"is written twice, first on line {first_line}. Keep one.")


def read_document(path: Path, max_bytes: int) -> Document:
    """Raises `invalid_syntax`, or what `read_text` raises."""
    text = read_text(path, max_bytes)
    try:
        if not text.strip():
            raise SyntaxFault(1, "the file is empty. Fill it in, or remove it.")
        if "\x00" in text:
            raise SyntaxFault(text.count("\n", 0, text.index("\x00")) + 1, "holds a NUL character. Remove it.")
        if text.lstrip().startswith("```"):
            raise SyntaxFault(text.count("\n", 0, text.index("`")) + 1, "a Markdown fence. Remove both ``` lines.")
        if path.suffix.lower() in YAML_SUFFIXES:
            from errandry.yaml_documents import parse_yaml

            return parse_yaml(path, text, max_bytes)
        return Document(path, _parse_json(text), *_json_lines(text))
    except SyntaxFault as fault:
        raise ErrandryError("invalid_syntax", f"{path}:{fault.line}: {fault}") from None


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise SyntaxFault(1, f"the file {TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        before = text[: error.pos + ("trailing comma" in error.msg)].rstrip()
        if before.endswith(",") and text[len(before) :].lstrip().startswith(("]", "}")):
            raise SyntaxFault(before.count("\n") + 1, "a comma after the last item. Remove it.") from None
        raise SyntaxFault(error.lineno, f"not valid JSON at column {error.colno}: {_json_cure(error)}") from None
    except ValueError:
        raise SyntaxFault(1, "a number has thousands of digits. Put it in quotes.") from None


def _json_cure(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].lstrip(" \t")
    if error.msg.startswith("Invalid control"):
        return r"a line break or a tab inside quotes. Close the quotes, or write it as \n or \t."
    if error.msg.startswith("Invalid \\"):
        return "a lone backslash. Write it twice."
    if not rest.strip() or error.msg.startswith("Unterminated"):
        return "the file ends too early. Close every quote, bracket and brace."
    if rest[0] == "\xa0":
        return "a no-break space. Replace it with a plain space."
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments. Remove this one."
    if rest[0] in "'‘’“”":
        return f'{rest[0]} is not a JSON quote. Use straight double quotes (").'
    if error.msg == "Extra data":
        return "more text follows the document. Keep one document in a file."
    if error.msg.startswith("Expecting ','"):
        return r"expected a comma or a closing bracket. Add it, or write a quote inside a text as \"."
    return f"{error.msg.lower()}, but found {quoted(rest[:20].splitlines()[0] if rest else '')}."


def _json_lines(text: str) -> tuple[dict[Place, int], list[Fault]]:
    """Walks text that is known to be valid JSON, since `json` reports neither lines nor repeated keys."""
    lines: dict[Place, int] = {}
    faults: list[Fault] = []
    place: list[str | int] = []
    line, wants_key = 1, False
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            place.pop()
            wants_key = False
        elif token == ",":
            wants_key = isinstance(place[-1], str)
            place[-1] = place[-1] + 1 if isinstance(place[-1], int) else ""
        elif wants_key:
            place[-1], wants_key = json.loads(token), False
            here = tuple(place)
            # Under a key that is itself repeated, everything is seen twice: only the outermost is a fault.
            if here in lines and not (faults and faults[-1].place == here[: len(faults[-1].place)]):
                faults.append(repeated_key(here, lines[here]))
            lines[here] = line
        else:
            lines.setdefault(tuple(place), line)
            if token in ("[", "{"):
                if len(place) == MAX_JSON_DEPTH:
                    raise SyntaxFault(line, f"the file {TOO_DEEP}")
                wants_key = token == "{"
                place.append("" if wants_key else 0)
    return lines, faults
