"""Reads YAML without implicit conversions: `no`, `2030-01-31`, `007` and `1.10` stay strings.

Values are built from parser events, so no tag constructs an object, and expanded aliases count toward the limits.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from errandry.formats.diagnostics import Diagnostic, Place, quoted
from errandry.formats.json_limits import MAX_JSON_DEPTH
from errandry.formats.text import with_surrogates_joined
from errandry.tasks.documents.document import EMPTY, MAX_VALUES, TOO_DEEP, Document, DocumentSyntaxError, repeated_key
from errandry.tasks.documents.yaml_mistakes import key_mistake, scalar_mistake

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?", re.ASCII)
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?", re.ASCII)
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(\w++:)?\xa0", re.MULTILINE)
_FIXES = {
    "mapping values are not allowed": "Put quotes around text that holds ': ', or check the indentation.",
    "found character": "Put quotes around text that begins with this character.",
    "found unknown escape": "Inside double quotes, write a backslash twice.",
}


def parse_yaml(path: Path, text: str, max_chars: int) -> Document:
    builder = _Builder(text, max_chars)
    try:
        return Document(path, builder.document(), builder.lines, builder.diagnostics, {}, builder.columns, text)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise DocumentSyntaxError(line, f"holds the control character U+{error.character:04X}. Remove it.") from None
    except MarkedYAMLError as error:
        raise _explained(error, text) from None
    except DocumentSyntaxError:
        raise
    except (YAMLError, AssertionError, ValueError, OverflowError):
        # The library raises these, with no position, for an unknown %YAML version or an escape beyond Unicode.
        raise DocumentSyntaxError(
            builder.line, "not valid YAML. Check the directives and escapes from here on."
        ) from None


def _explained(error: MarkedYAMLError, text: str) -> DocumentSyntaxError:
    mark = error.problem_mark or error.context_mark
    if "\t" in text.split("\n")[min(mark.line, text.count("\n"))][: mark.column + 1]:
        return DocumentSyntaxError(mark.line + 1, "a tab, where YAML allows only spaces. Replace it with spaces.")
    if space := _NO_BREAK_SPACE.search(text, 0, mark.index + 1):
        return DocumentSyntaxError(
            text.count("\n", 0, space.end()) + 1, "a no-break space. Replace it with a plain space."
        )
    problem = error.problem or error.context
    fix = next((fix for start, fix in _FIXES.items() if problem.startswith(start)), None)
    begun = f" (in what begins on line {error.context_mark.line + 1})" if error.context_mark and not fix else ""
    fix = fix or "Check the indentation and the quotes."
    return DocumentSyntaxError(mark.line + 1, f"not valid YAML: {problem}{begun}. {fix}", mark.column + 1)


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        # JSON writes an emoji as two escapes, and YAML is often made from JSON.
        return with_surrogates_joined(text)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = _number(text)
    return text if number is None else number


def _number(text: str) -> int | float | None:
    """The number, if it prints exactly as it was written."""
    if not (match := _NUMBER.fullmatch(text)):
        return None
    number = float(text) if match[1] else int(text)
    return number if str(number) == text else None


def is_number_kept_as_text(text: str) -> bool:
    """Whether `text` is a number in JSON but stays a string in this reader, such as 12.50."""
    return _JSON_NUMBER.fullmatch(text) is not None and _number(text) is None


class _Builder:
    def __init__(self, text: str, max_chars: int) -> None:
        self.text = text
        self.stream: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self.max_chars = max_chars
        self.line = 1
        self.lines: dict[Place, int] = {}
        self.columns: dict[Place, int] = {}
        self.diagnostics: list[Diagnostic] = []
        self.unused_anchors: dict[str, Place] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = self.chars = 0

    def document(self) -> Any:
        found = []
        for event in self.stream:
            if isinstance(event, events.NodeEvent) and (value := self.value(event, ())) is not None:
                found.append(value)
            if len(found) > 1:
                raise DocumentSyntaxError(
                    event.start_mark.line + 1, "a second document begins. Keep one document in a file."
                )
        if not found:
            raise DocumentSyntaxError(1, EMPTY)
        for name, place in self.unused_anchors.items():
            fix = "If it is text, put the whole value in quotes; otherwise remove it."
            self.diagnostics.append(
                Diagnostic(place, f"loses {quoted('&' + name)}, an anchor that nothing uses. {fix}")
            )
        return found[0]

    def value(self, event: Any, place: Place, key: Any = None) -> Any:
        self.line = event.start_mark.line + 1
        self.lines.setdefault(place, self.line)
        self.columns.setdefault(place, event.start_mark.column + 1)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise DocumentSyntaxError(
                    self.line, f"no anchor is named {quoted(event.anchor)}. If it is text, quote it."
                )
            value, values, chars = self.anchors[event.anchor]
            self.unused_anchors.pop(event.anchor, None)
            self.add_size(values, chars)
            return value
        if event.tag and not re.fullmatch(r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)", event.tag):
            raise DocumentSyntaxError(
                self.line, f"the tag {quoted(event.tag)} is not supported. If it is text, quote it."
            )
        values, chars = self.values, self.chars
        self.add_size(1, len(getattr(event, "value", "")))
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event)
            if not event.style:
                self.note(place, scalar_mistake(self.text, event, value, place, key))
                if event.anchor:
                    self.unused_anchors[event.anchor] = place
        elif len(place) >= MAX_JSON_DEPTH:
            raise DocumentSyntaxError(self.line, f"the file {TOO_DEEP}")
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
                raise DocumentSyntaxError(
                    line, "a key must be plain text. Put quotes around text that begins with { or [."
                )
            here = (*place, key.value)
            if key.value in own:
                self.diagnostics.append(repeated_key(here, self.lines[here]))
            self.lines[here], self.columns[here] = line, key.start_mark.column + 1
            self.add_size(0, len(key.value))
            event = next(self.stream)
            self.note(here, key_mistake(self.text, key, event))
            value = self.value(event, here, key)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise DocumentSyntaxError(line, "only mappings can be merged with <<. Point it at one.")
                merged = base | merged
        return merged | own

    def note(self, place: Place, mistake: str | None) -> None:
        if mistake:
            self.diagnostics.append(Diagnostic(place, mistake))

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def add_size(self, values: int, chars: int) -> None:
        self.values += values
        self.chars += chars
        if self.values > MAX_VALUES or self.chars > self.max_chars:
            limits = f"{MAX_VALUES:,} values or {self.max_chars:,} characters"
            raise DocumentSyntaxError(
                self.line, f"with its aliases written out, the file has over {limits}. Shorten it."
            )
