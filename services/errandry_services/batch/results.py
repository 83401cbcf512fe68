"""The results file: every input row with what became of it, in the input's order."""

import csv
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TextIO

from errandry_services.batch.rows import Row, is_json_lines, plain_name


@dataclass(frozen=True, slots=True)
class Result:
    """`status` is a turn's outcome, or `failed`, `cancelled`, `invalid` or `unfinished`."""

    status: str
    draft_title: str | None = None
    draft_text: str | None = None
    reply: str | None = None
    error: str | None = None
    conversation_id: str | None = None

    @property
    def final(self) -> bool:
        """Anything else may have changed by the next run: answered, approved or worth another try."""
        return self.status in ("draft", "message")


def write_results(path: Path, results: Sequence[tuple[Row, Result]], delimiter: str) -> None:
    """Replaces the file in one step, so that an interruption leaves the earlier results whole."""
    unfinished = path.with_name(f".{path.name}.new")
    # Without the BOM, Excel reads a CSV file in the machine's legacy encoding.
    with unfinished.open("w", encoding="utf-8" if is_json_lines(path) else "utf-8-sig", newline="") as file:
        if is_json_lines(path):
            # ASCII, because many readers of JSON Lines also end a line at U+2028.
            file.writelines(json.dumps({"row": r.number, "input": r.cells, **asdict(end)}) + "\n" for r, end in results)
        else:
            _write_csv(file, results, delimiter)
    unfinished.replace(path)


def _write_csv(file: TextIO, results: Sequence[tuple[Row, Result]], delimiter: str) -> None:
    ours = [field.name for field in fields(Result)]
    theirs = list(dict.fromkeys(name for row, _ in results for name in row.cells))
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    renamed = [f"input_{name}" if plain_name(name) in ("row", *ours) else name for name in theirs]
    writer.writerow(map(_inert, ["row", *renamed, *ours]))
    for row, result in results:
        writer.writerow(map(_inert, [row.number, *map(row.cells.get, theirs), *asdict(result).values()]))


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _inert(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a cell as text, where it would have run it as a formula."""
    text = as_text(value)
    first = next((char for char in text if char.isprintable() and not char.isspace()), "")
    risky = unicodedata.normalize("NFKC", first).startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky else text
