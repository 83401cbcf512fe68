"""The results file: every input row with its result, in the input's order."""

import csv
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TextIO

from errandry.formats import jsontext
from errandry_services.batch.columns import distinct, plain_name
from errandry_services.batch.rows import Row, is_json_lines


@dataclass(frozen=True, slots=True)
class RowResult:
    """`status` is a turn's outcome, or `failed`, `cancelled`, `invalid` or `unfinished`."""

    status: str
    draft_title: str | None = None
    draft_text: str | None = None
    reply: str | None = None
    error: str | None = None
    conversation_id: str | None = None

    @property
    def final(self) -> bool:
        """Whether the row has its draft. Any other row may be answered, approved or retried by the next run."""
        return self.status == "draft" or (self.status == "message" and self.draft_text is not None)


def write_results(path: Path, results: Sequence[tuple[Row, RowResult]], delimiter: str) -> None:
    """Replaces the file in one step, so that an interruption leaves the earlier results whole."""
    unfinished = path.with_name(f".{path.name}.new")
    # Without the BOM, Excel reads a CSV file in the machine's legacy encoding.
    with unfinished.open("w", encoding="utf-8" if is_json_lines(path) else "utf-8-sig", newline="") as file:
        if is_json_lines(path):
            file.writelines(_json_line({"row": row.number, "input": row.cells, **asdict(end)}) for row, end in results)
        else:
            _write_csv(file, results, delimiter)
    unfinished.replace(path)


def _json_line(value: Any) -> str:
    """In ASCII, because many readers of JSON Lines also end a line at U+2028."""
    return re.sub(r"[^\x00-\x7f]+", lambda text: json.dumps(text[0])[1:-1], jsontext.spaced(value)) + "\n"


def _write_csv(file: TextIO, results: Sequence[tuple[Row, RowResult]], delimiter: str) -> None:
    ours = [field.name for field in fields(RowResult)]
    theirs = list(dict.fromkeys(name for row, _ in results for name in row.cells))
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    renamed = [f"input_{name}" if plain_name(name) in ("row", *ours) else name for name in theirs]
    writer.writerow(map(_escape_formula, ["row", *distinct(renamed), *ours]))
    for row, result in results:
        writer.writerow(map(_escape_formula, [row.number, *map(row.cells.get, theirs), *asdict(result).values()]))


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsontext.spaced(value)


def _escape_formula(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a cell as text, where it would have run it as a formula."""
    text = as_text(value)
    first = next((char for char in text if char.isprintable() and not char.isspace()), "")
    risky = unicodedata.normalize("NFKC", first).startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky else text
