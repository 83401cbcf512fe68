"""Reads a JSON or YAML file as plain JSON values, and remembers the line of each."""

import json
import re
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import Diagnostic, Place, quoted
from errandry.formats.json_limits import MAX_JSON_DEPTH
from errandry.formats.text_files import read_text
from errandry.tasks.documents.document import EMPTY, TOO_DEEP, Document, DocumentSyntaxError, repeated_key

YAML_SUFFIXES = (".yaml", ".yml")

_FRACTION = re.compile(r"-?\d+[.eE]")
_JSON_START = re.compile(r'\s*\{\s*"')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s\[\]{}:,"]+|[\[\]{},\n]')


def read_document(path: Path, max_bytes: int) -> Document:
    """Raises `invalid_syntax`, or what `read_text` raises."""
    text = read_text(path, max_bytes)
    try:
        return _parse(path, text, max_bytes, is_yaml=path.suffix.lower() in YAML_SUFFIXES)
    except DocumentSyntaxError as error:
        raise ErrandryError("invalid_syntax", f"{path}:{error.line}: {error}") from None


def parse_text(text: str, max_chars: int) -> Document:
    """Reads it as JSON if it begins with `{"`, and else as YAML. Raises `DocumentSyntaxError`."""
    text = text.removeprefix("\ufeff")
    return _parse(Path(), text, max_chars, is_yaml=not _JSON_START.match(text))


def _parse(path: Path, text: str, max_chars: int, is_yaml: bool) -> Document:
    if not text.strip():
        raise DocumentSyntaxError(1, EMPTY)
    if "\x00" in text:
        raise DocumentSyntaxError(text.count("\n", 0, text.index("\x00")) + 1, "holds a NUL character. Remove it.")
    if text.lstrip().startswith("```"):
        raise DocumentSyntaxError(text.count("\n", 0, text.index("`")) + 1, "a Markdown fence. Remove both ``` lines.")
    if is_yaml:
        from errandry.tasks.documents.yaml_reader import parse_yaml

        return parse_yaml(path, text, max_chars)
    return _json_document(path, text)


def read_json_lines(path: Path, max_bytes: int) -> Document:
    """Reads a JSON Lines file as a list. Raises the same errors as `read_document`."""
    document = Document(path, [], {}, [])
    for number, line in enumerate(read_text(path, max_bytes).split("\n"), 1):
        if not line.strip():
            continue
        index = len(document.value)
        try:
            item = _json_document(path, line, number)
        except DocumentSyntaxError as error:
            raise ErrandryError("invalid_syntax", f"{path}:{number}: {error} Each line holds one value.") from None
        document.value.append(item.value)
        document.lines[(index,)] = number
        document.diagnostics.extend(
            Diagnostic((index, *diagnostic.place), diagnostic.text) for diagnostic in item.diagnostics
        )
        document.numerals.update({(index, *place): numeral for place, numeral in item.numerals.items()})
    return document


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, parse_float=jsontext.number)
    except RecursionError:
        raise DocumentSyntaxError(1, f"the file {TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        before = text[: error.pos + ("trailing comma" in error.msg)].rstrip()
        if before.endswith(",") and text[len(before) :].lstrip().startswith(("]", "}")):
            raise DocumentSyntaxError(before.count("\n") + 1, "a comma after the last item. Remove it.") from None
        fault = f"not valid JSON at column {error.colno}: {_json_fix(error)}"
        raise DocumentSyntaxError(error.lineno, fault, error.colno) from None
    except ValueError:
        raise DocumentSyntaxError(1, "a number has thousands of digits. Put it in quotes.") from None


def _json_fix(error: json.JSONDecodeError) -> str:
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


def _json_document(path: Path, text: str, line: int = 1) -> Document:
    """Also walks the text, once it is known to be valid, since `json` reports neither lines nor repeated keys."""
    value, line_break = _parse_json(text), -1
    lines: dict[Place, int] = {}
    columns: dict[Place, int] = {}
    diagnostics: list[Diagnostic] = []
    place: list[str | int] = []
    numerals: dict[Place, str] = {}
    wants_key = False
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line, line_break = line + 1, match.start()
        elif token in ("]", "}"):
            place.pop()
            wants_key = False
        elif token == ",":
            wants_key = isinstance(place[-1], str)
            place[-1] = place[-1] + 1 if isinstance(place[-1], int) else ""
        elif wants_key:
            place[-1], wants_key = json.loads(token), False
            here = tuple(place)
            # Every key under a repeated key is seen twice, so only the outermost one is reported.
            if here in lines and not (diagnostics and diagnostics[-1].place == here[: len(diagnostics[-1].place)]):
                diagnostics.append(repeated_key(here, lines[here]))
            lines[here], columns[here] = line, match.start() - line_break
        else:
            lines.setdefault(tuple(place), line)
            columns.setdefault(tuple(place), match.start() - line_break)
            if token in ("[", "{"):
                if len(place) == MAX_JSON_DEPTH:
                    raise DocumentSyntaxError(line, f"the file {TOO_DEEP}")
                wants_key = token == "{"
                place.append("" if wants_key else 0)
            elif _FRACTION.match(token) and str(jsontext.number(token)) != token:
                numerals[tuple(place)] = token
    return Document(path, value, lines, diagnostics, numerals, columns, text)
