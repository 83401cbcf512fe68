"""A file's values with their lines, and what the JSON and YAML readers share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from errandry.formats.diagnostics import Diagnostic, Place
from errandry.formats.json_limits import MAX_JSON_DEPTH

MAX_VALUES = 20_000
"""The limit on the number of values in a task or in any YAML file."""


EMPTY = "the file is empty. Fill it in, or remove it."
TOO_DEEP = f"is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it."


class DocumentSyntaxError(ValueError):
    """Text that cannot be read as a document."""

    def __init__(self, line: int, text: str, column: int | None = None) -> None:
        super().__init__(text)
        self.line, self.column = line, column


@dataclass(frozen=True, slots=True)
class Document:
    """`diagnostics` report text that is missing from `value`, such as a repeated key or a truncated string.

    `numerals` are the JSON numbers that print differently from how they were written, such as 1.10. The `path` of
    a text that came from no file is empty.
    """

    path: Path
    value: Any
    lines: dict[Place, int]
    diagnostics: list[Diagnostic]
    numerals: dict[Place, str] = field(default_factory=dict)
    columns: dict[Place, int] = field(default_factory=dict)
    text: str = ""

    def line(self, place: Place) -> int:
        """The line of `place`, or of its nearest parent if `place` is not in the file."""
        return self.lines.get(self._nearest(place), 1)

    def column(self, place: Place) -> int | None:
        return self.columns.get(self._nearest(place))

    def report(self, diagnostics: list[Diagnostic], label: str = "") -> list[str]:
        ordered = sorted(diagnostics, key=lambda diagnostic: self.line(diagnostic.path))
        where = f"{self.path}:" if self.path.name else "line "
        return [f"{where}{self.line(diagnostic.path)}: {label}{diagnostic}" for diagnostic in ordered]

    def _nearest(self, place: Place) -> Place:
        return next((place[:end] for end in range(len(place), 0, -1) if place[:end] in self.lines), ())


def repeated_key(place: Place, first_line: int) -> Diagnostic:
    return Diagnostic(place, f"is written twice, first on line {first_line}. Keep one.")
