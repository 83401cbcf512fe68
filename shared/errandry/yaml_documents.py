"""YAML without its surprises: `no`, `2030-01-31`, `007` and `1.10` stay the text that was written.

Values are built from the parser's events, so no tag constructs an object, and aliases are charged as they expand.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from errandry.documents import MAX_VALUES, TOO_DEEP, Document, SyntaxFault, repeated_key
from errandry.faults import Fault, Place, quoted
from errandry.text import MAX_JSON_DEPTH

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?", re.ASCII)
_HASHTAG = re.compile(r" #\w")
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(\w++:)?\xa0", re.MULTILINE)
_CURES = {
    "mapping values are not allowed": "Put quotes around text that holds ': ', or check the indentation.",
    "found character": "Put quotes around text that begins with this character.",
    "found unknown escape": "Inside double quotes, write a backslash twice.",
}


def parse_yaml(path: Path, text: str, max_chars: int) -> Document:
    builder = _Builder(text, max_chars)
    try:
        return Document(path, builder.document(), builder.lines, builder.faults, builder.warnings)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise SyntaxFault(line, f"holds the control character U+{error.character:04X}. Remove it.") from None
    except MarkedYAMLError as error:
        raise _explained(error, text) from None
    except SyntaxFault:
        raise
    except (YAMLError, AssertionError, ValueError, OverflowError):
        # The library raises these, with no position, for an unknown %YAML version or an escape beyond Unicode.
        raise SyntaxFault(builder.line, "not valid YAML. Check the directives and escapes from here on.") from None


def _explained(error: MarkedYAMLError, text: str) -> SyntaxFault:
    mark = error.problem_mark or error.context_mark
    if "\t" in text.split("\n")[min(mark.line, text.count("\n"))][: mark.column + 1]:
        return SyntaxFault(mark.line + 1, "a tab, where YAML allows only spaces. Replace it with spaces.")
    if space := _NO_BREAK_SPACE.search(text, 0, mark.index + 1):
        return SyntaxFault(text.count("\n", 0, space.end()) + 1, "a no-break space. Replace it with a plain space.")
    cure = next((cure for start, cure in _CURES.items() if error.problem.startswith(start)), None)
    begun = f" (in what begins on line {error.context_mark.line + 1})" if error.context_mark and not cure else ""
    cure = cure or "Check the indentation and the quotes."
    return SyntaxFault(mark.line + 1, f"not valid YAML: {error.problem}{begun}. {cure}")


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        # JSON writes an emoji as two escapes, and YAML is often made from JSON.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return text


class _Builder:
    def __init__(self, text: str, max_chars: int) -> None:
        self.text = text
        self.stream: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self.max_chars = max_chars
        self.line = 1
        self.lines: dict[Place, int] = {}
        self.faults: list[Fault] = []
        self.warnings: list[Fault] = []
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = self.chars = 0

    def document(self) -> Any:
        found = []
        for event in self.stream:
            if isinstance(event, events.NodeEvent) and (value := self.value(event, ())) is not None:
                found.append(value)
            if len(found) > 1:
                raise SyntaxFault(event.start_mark.line + 1, "a second document begins. Keep one document in a file.")
        if not found:
            raise SyntaxFault(1, "the file is empty. Fill it in, or remove it.")
        return found[0]

    def value(self, event: Any, place: Place) -> Any:
        self.line = event.start_mark.line + 1
        self.lines.setdefault(place, self.line)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise SyntaxFault(self.line, f"no anchor is named {quoted(event.anchor)}. If it is text, quote it.")
            value, values, chars = self.anchors[event.anchor]
            self.charge(values, chars)
            return value
        if event.tag and not re.fullmatch(r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)", event.tag):
            raise SyntaxFault(self.line, f"the tag {quoted(event.tag)} is not supported. If it is text, quote it.")
        values, chars = self.values, self.chars
        self.charge(1, len(getattr(event, "value", "")))
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event)
            if not event.style and _HASHTAG.match(self.text, event.end_mark.index):
                self.warnings.append(Fault(place, "ends at #, which begins a comment. If that is text, add quotes."))
        elif len(place) >= MAX_JSON_DEPTH:
            raise SyntaxFault(self.line, f"the file {TOO_DEEP}")
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.value(item, (*place, index)) for index, item in enumerate(self.children())]
        else:
            value = self.mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - values, self.chars - chars
        return value

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self.children():
            line = key.start_mark.line + 1
            if not isinstance(key, events.ScalarEvent):
                raise SyntaxFault(line, "a key must be plain text. Put quotes around text that begins with { or [.")
            here = (*place, key.value)
            if key.value in own:
                self.faults.append(repeated_key(here, self.lines[here]))
            self.lines[here] = line
            self.charge(0, len(key.value))
            value = self.value(next(self.stream), here)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise SyntaxFault(line, "only mappings can be merged with <<. Point it at one.")
                merged = base | merged
        return merged | own

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def charge(self, values: int, chars: int) -> None:
        self.values += values
        self.chars += chars
        if self.values > MAX_VALUES or self.chars > self.max_chars:
            limits = f"{MAX_VALUES:,} values or {self.max_chars:,} characters"
            raise SyntaxFault(self.line, f"with its aliases written out, the file has over {limits}. Shorten it.")
