"""The rows of a workbook, a CSV file or a JSON Lines file, as spreadsheets, scripts and people write them.

The `csv` module splits the cells. The delimiter is chosen here, together with the header, because the task's column
names are the best evidence of both. CleverCSV and `csv.Sniffer` cannot use those names and do not find a header below
a title. CleverCSV also splits a single column of sentences at its commas, and takes a quote that was never closed
for text.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.json_limits import json_diagnostic
from errandry.formats.text_files import read_bytes
from errandry_services.batch.columns import contested, distinct, plain_name
from errandry_services.batch.decoding import MAX_FILE_BYTES, batch_text
from errandry_services.batch.totals import is_total

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
"""The header is looked for among this many filled rows: exports often begin with a title or comments."""
FOOT_ROWS = 20
"""A total is looked for among this many rows at the end: notes may follow it."""
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NO_DELIMITER = "\x1f"
_FENCED = re.compile(r"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_RULE = re.compile(r"[-=_:]{3,}|:-|-:")
_CAPTION = re.compile(r":( |$)|\b(19|20)\d\d\b")

Record = tuple[int, list[str] | None]


@dataclass(frozen=True, slots=True)
class Row:
    """`number` is the row that a spreadsheet shows, or the line of a JSON Lines file."""

    number: int
    cells: dict[str, Any] = field(default_factory=dict)
    diagnostic: str | None = None


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[Row]
    delimiter: str = ","
    skipped: dict[int, str] = field(default_factory=dict)
    """By number, the text of rows that are not empty but hold no data, such as titles and totals."""
    notice: str | None = None
    is_csv: bool = False


def is_json_lines(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json")


def read_table(path: Path, known: Collection[str], encoding: str | None = None, sheet: str | None = None) -> Table:
    """`known` holds the plain names of columns that have a meaning; they help to find the header."""
    data = read_bytes(path, MAX_FILE_BYTES)
    if data.startswith(_WORKBOOK_STARTS) or path.suffix.lower() in (*WORKBOOK_SUFFIXES, ".xls", ".ods", ".numbers"):
        table = _sheet_table(path, data, sheet, known)
    elif sheet:
        raise ErrandryError("invalid_batch", f"{path} is no workbook, and has no sheets. Leave out --sheet.")
    else:
        table = _text_table(path, data, encoding, known)
    if not table.rows:
        raise ErrandryError("invalid_batch", f"{path} has no rows. Give a header and rows, or JSON objects.")
    return table


def _sheet_table(path: Path, data: bytes, name: str | None, known: Collection[str]) -> Table:
    from errandry_services.batch.workbook import MAX_CELLS, read_sheet

    sheet = read_sheet(path, data, name)
    columns = sorted({column for cells in sheet.rows.values() for column in cells})
    if len(columns) * len(sheet.rows) > MAX_CELLS:
        raise ErrandryError("file_too_large", f"{path} has more than {MAX_CELLS:,} cells. Split it.")
    grid = ((number, [_trimmed(cells.get(column, "")) for column in columns]) for number, cells in sheet.rows.items())
    records = [(number, cells) for number, cells in grid if any(cells)]
    if not records:
        return Table([])
    start, header = _likeliest_header(records[:HEADER_WITHIN], known)
    # Cells that are merged downwards make a header of several rows, of which the last names the columns.
    spans = [area for area in sheet.merged if area.min_row <= start <= area.max_row]
    first, last = min((area.min_row for area in spans), default=start), max((a.max_row for a in spans), default=start)
    start, header = [record for record in records if record[0] <= last][-1]
    if _may_be_data([record for record in records if record[0] < first], first, header, known):
        fix = "If there are titles, put an empty row below them. If not, name every column."
        raise ErrandryError("invalid_batch", f"{path}: the header may be row {start}, or one near it. {fix}")
    table = _below_header(path, records, start, header, ",", known)
    rows = [replace(row, diagnostic=sheet.errors.get(row.number, row.diagnostic)) for row in table.rows]
    return replace(table, rows=rows, notice="\n".join(sheet.notices))


def _text_table(path: Path, data: bytes, encoding: str | None, known: Collection[str]) -> Table:
    text, notice = batch_text(path, data, encoding)
    text = text.rstrip("\x1a")
    if fenced := _FENCED.fullmatch(text):  # Copied from a chat or a Markdown page.
        text = fenced[1] + fenced[2]
    if is_json_lines(path) or text.lstrip().startswith("{"):
        return replace(_json_table(text, known), notice=notice)
    return replace(_csv_table(path, text, known), notice=notice, is_csv=True)


def _json_table(text: str, known: Collection[str]) -> Table:
    if text.lstrip().startswith("[") and isinstance(items := _parsed(text), list):
        return Table([_json_row(number, item, known) for number, item in enumerate(items, 1)])
    table = Table([])
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip().lstrip("\ufeff")
        if line.startswith(("#", "//")):
            table.skipped[number] = line
        elif line:
            table.rows.append(_json_row(number, _parsed(line), known))
    return table


def _parsed(text: str) -> Any:
    """The value, or a ValueError that says what is wrong."""
    try:
        return json.loads(text, object_pairs_hook=_unique, parse_float=jsontext.number)
    except json.JSONDecodeError as error:
        return ValueError(f"Not JSON ({error.msg}, column {error.colno}). Write one object on each line.")
    except RecursionError:
        return ValueError("The row is nested too deeply.")
    except ValueError as error:
        return error


def _json_row(number: int, value: Any, known: Collection[str]) -> Row:
    if isinstance(value, ValueError):
        return Row(number, diagnostic=str(value))
    if not isinstance(value, dict):
        return Row(number, diagnostic='Not a JSON object. Write one on each line, such as {"text": "..."}.')
    names = [name.strip() for name in value]
    if twice := contested(names, known):
        return Row(number, diagnostic=f"Two keys both mean {twice!r}. Keep one.")
    cells = [_trimmed(cell) if isinstance(cell, str) else cell for cell in value.values()]
    return _checked(number, dict(zip(distinct(names), cells, strict=True)))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"The key {name!r} occurs twice. Keep one.")
    return dict(pairs)


def _trimmed(cell: str) -> str:
    """Files joined end to end leave a BOM in front, and fixed-width exports pad with NUL."""
    return cell.lstrip("\ufeff").rstrip("\x00").strip()


def _checked(number: int, cells: dict[str, Any]) -> Row:
    diagnostic = json_diagnostic(cells)
    return Row(number, diagnostic=f"The row {diagnostic}.") if diagnostic else Row(number, cells)


def _csv_table(path: Path, text: str, known: Collection[str]) -> Table:
    csv.field_size_limit(MAX_FILE_BYTES)
    declared = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)
    lines = [line + "\n" for line in text[declared.end() if declared else 0 :].split("\n")]
    delimiter, start, header = _find_header(lines, declared[1] if declared else DELIMITERS, known)
    above = list(takewhile(lambda record: record[0] < start, _records(lines, delimiter)))
    if _may_be_data(above, start, header, known) or any(
        _may_be_title(lines, mark, start, header, known) for mark in ",;"
    ):
        raise ErrandryError(
            "invalid_batch",
            f"{path}: the header may be row {start}, or one near it. If there are titles, put an empty row below "
            "them. If not, name every column, and put text that holds a comma or a quote in quotes.",
        )
    # In a single column, a comma that nobody quoted is part of the text.
    records = list(_records(lines, delimiter if len(header) > 1 else _NO_DELIMITER))
    return _below_header(path, records, start, header, delimiter, known)


def _below_header(
    path: Path, records: Sequence[Record], start: int, header: list[str], delimiter: str, known: Collection[str]
) -> Table:
    if twice := contested(header, known):
        raise ErrandryError("invalid_batch", f"{path}, row {start}: two columns are named {twice!r}. Rename one.")
    names = distinct([name or f"column {number}" for number, name in enumerate(header, 1)])
    table, in_broken_cell = Table([], delimiter), False
    data: list[list[str]] = []
    for number, cells in records:
        if number == start:
            continue
        padded = [*(cells or ()), *[""] * len(header)][: len(header)]
        fits = cells is not None and not any(cells[len(header) :])
        at_foot = number > records[-1][0] - FOOT_ROWS
        if number < start or (
            fits and (padded == header or _is_rule(padded, header) or (at_foot and is_total(padded, data)))
        ):
            table.skipped[number] = delimiter.join(cells or ["(a quote is out of place)"])
            continue
        # After a broken quote, a short row is more likely the rest of that cell than a row of its own.
        in_broken_cell = cells is None or (in_broken_cell and len(cells) < len(header))
        if in_broken_cell:
            diagnostic = 'A quote is out of place. Put the cell in quotes, and write " in it as "".'
            table.rows.append(Row(number, diagnostic=diagnostic))
        elif not fits:
            diagnostic = f"More cells than the header's {len(header)}. Put text that holds {delimiter!r} in quotes."
            table.rows.append(Row(number, diagnostic=diagnostic))
        else:
            data.append(padded)
            named = {name: cell for name, given, cell in zip(names, header, padded, strict=True) if given or cell}
            table.rows.append(_checked(number, named))
    return table


def _is_rule(cells: list[str], header: list[str]) -> bool:
    """Whether a line is drawn under every one of several columns, as in Markdown."""
    drawn = [_RULE.fullmatch(cell) for name, cell in zip(header, cells, strict=True) if name or cell]
    return len(drawn) > 1 and all(drawn)


def _may_be_data(above: list[Record], start: int, header: list[str], known: Collection[str]) -> bool:
    """Whether the rows above the header could as well be the real header, and rows."""
    titles = [(number, cells) for number, cells in above if not (cells and cells[0].startswith("#"))]
    if not titles or titles[-1][0] < start - 1:
        return False
    nearest = titles[-1][1]
    # A line such as `Exported: today` or `March 2030` is a title, if the row below has words alone, as a header does.
    if any(map(_CAPTION.search, nearest or ())) and not any(re.search(r"[\d@]", cell) for cell in header):
        return False
    if len(header) == 1:
        return len(titles) > 1
    return not _names_known(header, known) and (nearest is None or sum(map(bool, nearest)) > 1)


def _may_be_title(lines: list[str], delimiter: str, start: int, header: list[str], known: Collection[str]) -> bool:
    """Whether the name of a single column could as well be the title of a table: all rows below it split alike."""
    if len(header) != 1 or _names_known(header, known):
        return False
    widths = [len(cells or ()) for number, cells in islice(_records(lines, delimiter), HEADER_WITHIN) if number > start]
    return len(widths) > 2 and min(widths) == max(widths) > 1


def _names_known(cells: list[str], known: Collection[str]) -> bool:
    return any(plain_name(cell) in known for cell in cells)


def _find_header(lines: list[str], delimiters: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter that fits best, and the header under it."""
    candidates = []
    for delimiter in delimiters:
        top = [(number, cells) for number, cells in islice(_records(lines, delimiter), HEADER_WITHIN) if cells]
        if not top:
            continue
        number, header = _likeliest_header(top, known)
        if _is_prose(lines, delimiter, top, number, known):
            number, header = top[0]
        agreeing = sum(len(cells) == len(header) > 1 for _, cells in top)
        named = any(_names_known(cells, known) for _, cells in top)
        candidates.append(((named, agreeing, len(header)), (delimiter, number, header)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else (",", 0, [])


def _likeliest_header(top: list[tuple[int, list[str]]], known: Collection[str]) -> tuple[int, list[str]]:
    """The first row that names a known column, or is as wide as most rows are."""
    widths = [1 + sum(map(bool, cells[1:])) for _, cells in top]  # An index column has no name.
    usual = sorted(widths)[len(widths) // 2]
    named = [(number, cells) for number, cells in top if _names_known(cells, known)]
    wide = [row for row, width in zip(top, widths, strict=True) if width >= usual]
    if wide[0] in named:  # A narrower row above it is a title, even one that reads like a column's name.
        return wide[0]
    return named[0] if named and usual == 1 else min(named[:1] + wide[:1])


def _is_prose(
    lines: list[str], delimiter: str, top: list[tuple[int, list[str]]], start: int, known: Collection[str]
) -> bool:
    """Whether the row at `start` is a sentence with a comma, in the single column that the first row names."""
    above = [cells for number, cells in top if number < start]
    if not above or top[len(above) - 1][0] < start - 1 or any(len(cells) > 1 for cells in above):
        return False
    if above[0][0].startswith("#") or (_names_known(top[len(above)][1], known) and not _names_known(above[0], known)):
        return False
    return delimiter in ",;" and f"{delimiter} " in lines[start - 1]


def _records(lines: list[str], delimiter: str) -> Iterator[Record]:
    """Yields each non-empty record with its number. A broken quote yields None, and parsing resumes a line later."""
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
