"""The rows of a CSV or JSON Lines file, as spreadsheets, scripts and people write them."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.text import json_fault, read_text

MAX_FILE_BYTES = 200_000_000
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
"""The header is looked for among this many filled rows: exports often begin with a title or comments."""

_NO_DELIMITER = "\x1f"
_FENCED = re.compile(r"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_TOTAL = re.compile(r"(grand )?totals?:?[\W\d]*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    """`number` is the row that a spreadsheet shows, or the line of a JSON Lines file."""

    number: int
    cells: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[Row]
    delimiter: str = ","
    skipped: list[int] = field(default_factory=list)
    """Rows that are filled, but hold no data."""


def plain_name(column: str) -> str:
    """`Meeting notes`, `meeting-notes` and `meeting_notes` name the same column."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", column).casefold()).strip("_") or column


def is_json_lines(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json")


def read_table(path: Path, known: Collection[str]) -> Table:
    """`known` holds the plain names of columns that have a meaning; they help to find the header."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ErrandryError("invalid_batch", f"{path} is a workbook. Save its sheet as CSV (UTF-8).")
    text = read_text(path, MAX_FILE_BYTES).rstrip("\x1a")
    if fenced := _FENCED.fullmatch(text):  # Copied from a chat or a Markdown page.
        text = fenced[1] + fenced[2]
    if is_json_lines(path) or text.lstrip().startswith("{"):
        table = Table(list(_json_rows(text)))
    else:
        table = _csv_table(path, text, known)
    if not table.rows:
        raise ErrandryError("invalid_batch", f"{path} has no rows. Give a CSV header and rows, or JSON objects.")
    return table


def _json_rows(text: str) -> Iterator[Row]:
    if text.lstrip().startswith("[") and isinstance(items := _parsed(text), list):
        yield from (_json_row(number, item) for number, item in enumerate(items, 1))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip().lstrip("\ufeff")) and not line.startswith(("#", "//")):
            yield _json_row(number, _parsed(line))


def _parsed(text: str) -> Any:
    """The value, or a ValueError that says what is wrong."""
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        return ValueError(f"Not JSON ({error.msg}, column {error.colno}). Write one object on each line.")
    except RecursionError:
        return ValueError("The row is nested too deeply.")
    except ValueError as error:
        return error


def _json_row(number: int, value: Any) -> Row:
    if isinstance(value, ValueError):
        return Row(number, fault=str(value))
    if not isinstance(value, dict):
        return Row(number, fault='Not a JSON object. Write one on each line, such as {"text": "..."}.')
    if twice := _repeated([plain_name(name) for name in value]):
        return Row(number, fault=f"Two keys both mean {twice!r}. Keep one.")
    return _checked(number, {name.strip(): _trimmed(v) if isinstance(v, str) else v for name, v in value.items()})


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := _repeated([name for name, _ in pairs]):
        raise ValueError(f"The key {twice!r} occurs twice. Keep one.")
    return dict(pairs)


def _trimmed(cell: str) -> str:
    """Files joined end to end leave a BOM in front, and fixed-width exports pad with NUL."""
    return cell.lstrip("\ufeff").rstrip("\x00").strip()


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if name and count > 1), None)


def _checked(number: int, cells: dict[str, Any]) -> Row:
    fault = json_fault(cells)
    return Row(number, fault=f"The row {fault}.") if fault else Row(number, cells)


def _csv_table(path: Path, text: str, known: Collection[str]) -> Table:
    csv.field_size_limit(MAX_FILE_BYTES)
    declared = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)
    lines = [line + "\n" for line in text[declared.end() if declared else 0 :].split("\n")]
    delimiter, start, header = _find_header(lines, declared[1] if declared else DELIMITERS, known)
    if twice := _repeated([plain_name(name) for name in header]):
        raise ErrandryError("invalid_batch", f"{path}, row {start}: two columns are named {twice!r}. Rename one.")
    rows: list[Row] = []
    skipped, adrift = [], False
    # In a single column, a comma that nobody quoted is part of the text.
    for number, cells in _records(lines, delimiter if len(header) > 1 else _NO_DELIMITER):
        if number == start:
            continue
        if number < start or cells == header or (cells and len(header) > 1 and _decorative(cells)):
            skipped.append(number)
            continue
        # After a broken quote, a short row is more likely the rest of that cell than a row of its own.
        adrift = cells is None or (adrift and len(cells) < len(header))
        if cells is None or adrift:
            rows.append(Row(number, fault='A quote is out of place. Put the cell in quotes, and write " in it as "".'))
        elif any(cells[len(header) :]):
            fault = f"More cells than the header's {len(header)}. Put text that holds {delimiter!r} in quotes."
            rows.append(Row(number, fault=fault))
        else:
            named = {name or f"column {n}": cell for n, (name, cell) in _columns(header, cells) if name or cell}
            rows.append(_checked(number, named))
    return Table(rows, delimiter, skipped)


def _decorative(cells: list[str]) -> bool:
    joined = " ".join(cells).strip()
    return bool(_TOTAL.fullmatch(joined)) or not any(char.isalnum() for char in joined)


def _columns(header: list[str], cells: list[str]) -> Iterator[tuple[int, tuple[str, str]]]:
    return enumerate(zip(header, cells + [""] * len(header), strict=False), 1)


def _find_header(lines: list[str], delimiters: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The first row that names a known column, or is as wide as most rows are, under the delimiter that fits best."""
    candidates = []
    for delimiter in delimiters:
        top = [(number, cells) for number, cells in islice(_records(lines, delimiter), HEADER_WITHIN) if cells]
        if not top:
            continue
        widths = [1 + sum(map(bool, cells[1:])) for _, cells in top]  # An index column has no name.
        usual = sorted(widths)[len(widths) // 2]
        named = [(number, cells) for number, cells in top if any(plain_name(cell) in known for cell in cells)]
        wide = [row for row, width in zip(top, widths, strict=True) if width >= usual]
        number, header = named[0] if named and usual == 1 else min(named[:1] + wide[:1])
        agreeing = sum(len(cells) == len(header) > 1 for _, cells in top)
        candidates.append(((bool(named), agreeing, len(header)), (delimiter, number, header)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else (",", 0, [])


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Yields each filled record with its number; None for one with a broken quote, whose next line starts afresh."""
    at = number = 0
    while at < len(lines):
        rest = (lines[index] for index in range(at, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        number += 1
        try:
            cells = [_trimmed(cell) for cell in next(reader)]
        except csv.Error:
            at += 1
            yield number, None
        else:
            at += reader.line_num
            if any(cells):
                yield number, cells
