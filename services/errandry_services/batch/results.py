"""The results file: every input row with its result, in the input's order."""

import csv
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.tasks.model import Task
from errandry_services.batch.columns import distinct, plain_name
from errandry_services.batch.rows import Row, is_json_lines
from errandry_services.terminal import json_line


@dataclass(frozen=True, slots=True)
class RowResult:
    """`status` is a turn's outcome, or `failed`, `cancelled`, `invalid` or `unfinished`."""

    status: str
    draft_title: str | None = None
    draft_text: str | None = None
    reply: str | None = None
    error: str | None = None
    conversation_id: str | None = None
    facts: Json = field(default_factory=dict)
    data: Json | None = None

    @property
    def final(self) -> bool:
        """Whether the row has its draft. Any other row may be answered, approved or retried by the next run."""
        return self.status == "draft" or (self.status == "message" and self.draft_text is not None)


def write_results(path: Path, results: Sequence[tuple[Row, RowResult]], delimiter: str, task: Task) -> None:
    """Replaces the file in one step, so that an interruption leaves the earlier results whole."""
    unfinished = path.with_name(f".{path.name}.new")
    # Without the BOM, Excel reads a CSV file in the machine's legacy encoding.
    with unfinished.open("w", encoding="utf-8" if is_json_lines(path) else "utf-8-sig", newline="") as file:
        if is_json_lines(path):
            for row, result in results:
                file.write(json_line({"row": row.number, "input": row.cells, **asdict(result)}) + "\n")
        else:
            _write_csv(file, results, delimiter, task)
    unfinished.replace(path)


def _write_csv(file: TextIO, results: Sequence[tuple[Row, RowResult]], delimiter: str, task: Task) -> None:
    cells = [_cells(result) for _, result in results]
    usual = [each.name for each in fields(RowResult) if each.name not in ("facts", "data")]
    # What the task declares has a column even if no row has a value, so that every run has the same columns.
    facts = [f"facts.{info.info_name}" for info in task.infos_to_extract]
    data = [f"data.{name}" for name in (task.output_schema or {}).get("properties", ())]
    ours = list(dict.fromkeys([*usual, *facts, *data, *(name for row in cells for name in row)]))
    theirs = list(dict.fromkeys(name for row, _ in results for name in row.cells))
    taken = {"row", *map(plain_name, ours)}
    renamed = [f"input_{name}" if plain_name(name) in taken else name for name in theirs]
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_escape_formula, ["row", *distinct(renamed), *ours]))
    for (row, _), result in zip(results, cells, strict=True):
        writer.writerow(map(_escape_formula, [row.number, *map(row.cells.get, theirs), *map(result.get, ours)]))


def _cells(result: RowResult) -> Json:
    cells = asdict(result)
    for group in ("facts", "data"):
        cells |= {f"{group}.{name}": value for name, value in (cells.pop(group) or {}).items()}
    return cells


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsontext.spaced(value)


def _escape_formula(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a cell as text, where it would have run it as a formula."""
    text = as_text(value)
    if isinstance(value, int | float | Decimal):  # A negative number is no formula, and must stay a number.
        return text
    first = next((char for char in text if char.isprintable() and not char.isspace()), "")
    risky = unicodedata.normalize("NFKC", first).startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky else text
