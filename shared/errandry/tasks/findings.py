"""Diagnostics with the place where they stand: as a line for a terminal, and as parts for an editor."""

from collections.abc import Sequence
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import MAX_LISTED, Diagnostic, listing


@dataclass(frozen=True, slots=True)
class Finding:
    wording: str
    """The diagnostic, after its file and line."""
    source: str
    """The `label` of the task in which it stands."""
    diagnostic: Diagnostic
    line: int | None = None
    column: int | None = None
    note: str = ""
    """A sentence that ends it, with a space before it."""

    def __str__(self) -> str:
        return self.wording + self.note


class InvalidTask(ErrandryError):
    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__("invalid_task", listing(findings))
        self.findings = findings[:MAX_LISTED]
