"""A file's values with their lines, and what the JSON and YAML readers share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from errandry.formats.diagnostics import Diagnostic, Place
from errandry.formats.text import MAX_JSON_DEPTH

MAX_VALUES = 20_000
"""The limit on the number of values in a task or in any YAML file."""


TOO_DEEP = f"is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it."


class DocumentSyntaxError(ValueError):
    """Text that cannot be read as a document."""

    def __init__(self, line: int, text: str) -> None:
        super().__init__(text)
        self.line = line


@dataclass(frozen=True, slots=True)
class Document:
    """`diagnostics` report text that is missing from `value`, such as a repeated key or a truncated string.

    `numerals` are the JSON numbers that print differently from how they were written, such as 1.10.
    """

    path: Path
    value: Any
    lines: dict[Place, int]
    diagnostics: list[Diagnostic]
    numerals: dict[Place, str] = field(default_factory=dict)

    def line(self, place: Place) -> int:
        """The line of `place`, or of its nearest parent if `place` is not in the file."""
        return next((self.lines[place[:end]] for end in range(len(place), -1, -1) if place[:end] in self.lines), 1)

    def report(self, diagnostics: list[Diagnostic], label: str = "") -> list[str]:
        ordered = sorted(diagnostics, key=lambda diagnostic: self.line(diagnostic.place))
        return [f"{self.path}:{self.line(diagnostic.place)}: {label}{diagnostic}" for diagnostic in ordered]


def repeated_key(place: Place, first_line: int) -> Diagnostic:
    return Diagnostic(place, f"is written twice, first on line {first_line}. Keep one.")
