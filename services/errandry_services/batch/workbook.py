"""Reads one sheet of an Excel workbook into rows of text."""

import io
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from errandry.errors import ErrandryError
from errandry.formats.cells import cell_text
from errandry.formats.workbooks import NS, WorkbookReader, is_set
from errandry_services.batch.columns import CONTINUED, RESULTS_SHEET
from errandry_services.batch.decoding import MAX_FILE_BYTES

MAX_CELLS = 20_000_000
"""Empty cells to the left of a filled one count, since they take memory and time too."""

_SAVE = "Open it in a spreadsheet, and save it as an Excel workbook (.xlsx)."


@dataclass(slots=True)
class Sheet:
    name: str
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    """The cells that are not empty, by their row and column."""
    errors: dict[int, str] = field(default_factory=dict)
    """By row, what is wrong with a cell."""
    merged: list[CellRange] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def read_sheet(path: Path, data: bytes, name: str | None) -> Sheet:
    """The sheet called `name`, or else the only visible one that has cells."""
    _check_archive(path, data)
    try:
        # The warnings are about parts that would be lost in saving, such as drop-down lists.
        with warnings.catch_warnings(action="ignore"):
            reader = WorkbookReader(data)
            source = _choose(path, reader.wb.worksheets, name)
            sheet = _cells(path, source)
            _read_layout(path, reader, sheet)
    except ErrandryError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise ErrandryError("invalid_batch", f"{path} is damaged, or is no Excel workbook ({error}). {_SAVE}") from None
    if len(reader.wb.worksheets) > 1:
        sheet.notices.insert(0, f"Only the sheet {sheet.name!r} is read.")
    _fill_merged(sheet)
    _join_continued(sheet)
    return sheet


def _check_archive(path: Path, data: bytes) -> None:
    try:
        parts = ZipFile(io.BytesIO(data)).infolist()
    except (BadZipFile, NotImplementedError, ValueError):
        if "EncryptedPackage".encode("utf-16-le") in data:
            problem = "has a password. Save a copy without one."
        elif data.startswith(b"\xd0\xcf\x11\xe0"):
            problem = f"has the old format of Excel 97-2003 (.xls). {_SAVE}"
        else:
            problem = f"is cut short, or is no Excel workbook. If it is CSV, end its name in .csv. If not: {_SAVE}"
        raise ErrandryError("invalid_batch", f"{path} {problem}") from None
    # zipfile reads no more of a part than its stated size.
    if sum(part.file_size for part in parts) > MAX_FILE_BYTES:
        raise ErrandryError("file_too_large", f"{path} unpacks to more than {MAX_FILE_BYTES:,} bytes. Split it.")
    if not any(part.filename.endswith("workbook.xml") for part in parts):
        raise ErrandryError("invalid_batch", f"{path} is in another format than .xlsx. {_SAVE}")


def _choose(path: Path, sheets: list[Any], name: str | None) -> Any:
    if not sheets:
        raise ErrandryError("invalid_batch", f"{path} has no worksheet, or is in the format Strict Open XML. {_SAVE}")
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    found = [sheet for sheet in sheets if sheet.title.casefold() == (name or RESULTS_SHEET).casefold()]
    if not found and not name:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = sheets if len(visible) == len(sheets) == 1 else [sheet for sheet in visible if _has_cells(path, sheet)]
    if len(found) == 1:
        return found[0]
    problem = f"no sheet {name!r}" if name else "several sheets with cells" if found else "no visible sheet with cells"
    names = ", ".join(repr(sheet.title) + ("" if sheet.sheet_state == "visible" else " (hidden)") for sheet in sheets)
    raise ErrandryError("invalid_batch", f"{path} has {problem}. Pass --sheet with one of: {names}.")


def _has_cells(path: Path, source: Any) -> bool:
    return any(_filled(path, source))


def _filled(path: Path, source: Any) -> Iterator[Any]:
    count = 0
    for row in source.iter_rows():
        count += len(row) + 1
        if count > MAX_CELLS:
            fix = "Copy the rows that you need to a new workbook."
            raise ErrandryError("file_too_large", f"{path}: {source.title!r} has more than {MAX_CELLS:,} cells. {fix}")
        yield from (cell for cell in row if cell.value not in (None, ""))


def _cells(path: Path, source: Any) -> Sheet:
    sheet, size = Sheet(source.title), 0
    for cell in _filled(path, source):
        text = sheet.rows.setdefault(cell.row, {})[cell.column] = cell_text(cell.value, cell.number_format)
        if cell.data_type == "e":
            sheet.errors.setdefault(cell.row, f"Cell {cell.coordinate} has the error {text}. Mend or clear it.")
        size += len(text)  # A text that many cells repeat is stored only once.
        if size > MAX_FILE_BYTES:
            raise ErrandryError("file_too_large", f"{path} has more than {MAX_FILE_BYTES:,} characters. Split it.")
    return sheet


def _read_layout(path: Path, reader: WorkbookReader, sheet: Sheet) -> None:
    """Finds what openpyxl leaves out when it streams values. Its other mode makes an object of every merged cell."""
    columns = sorted({column for cells in sheet.rows.values() for column in cells})
    hidden: list[str] = []
    for element in reader.sheet_elements(sheet.name, "c", "row", "col", "mergeCell"):
        kind = element.tag.removeprefix(NS)
        if kind == "mergeCell":
            sheet.merged.append(CellRange(element.attrib["ref"]))
        elif kind == "c" and reader.is_uncalculated(element):
            problem = f"the formula in {element.get('r', 'a cell')} was never calculated"
            fix = "Open the workbook in a spreadsheet, recalculate it and save it."
            raise ErrandryError("invalid_batch", f"{path}: {problem}. {fix}")
        elif kind == "row" and is_set(element, "hidden") and int(element.get("r", 0)) in sheet.rows:
            hidden.append(f"row {element.get('r')}")
        elif kind == "col" and is_set(element, "hidden"):
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            hidden += [f"column {get_column_letter(each)}" for each in _between(columns, first - 1, last)[:11]]
    if hidden:
        listed = ", ".join(hidden[:10]) + (" and more" if hidden[10:] else "")
        sheet.notices.append(f"Hidden cells are read too: {listed}. Delete any that the assistant should not see.")


def _between(numbers: list[int], after: int, last: int) -> list[int]:
    return numbers[bisect_right(numbers, after) : bisect_right(numbers, last)]


def _fill_merged(sheet: Sheet) -> None:
    """A cell that spans several rows belongs to each of them that has a cell of its own."""
    numbers = sorted(sheet.rows)
    for area in sheet.merged:
        if text := sheet.rows.get(area.min_row, {}).get(area.min_col):
            for number in _between(numbers, area.min_row, area.max_row):
                sheet.rows[number][area.min_col] = text


def _join_continued(sheet: Sheet) -> None:
    """Undoes the split of a text that was too long for one cell of a results file."""
    header = next((cells for cells in sheet.rows.values() if any(n.endswith(CONTINUED) for n in cells.values())), {})
    for column in sorted((column for column, name in header.items() if name.endswith(CONTINUED)), reverse=True):
        del header[column]
        for cells in sheet.rows.values():
            if column in cells:
                cells[column - 1] = cells.get(column - 1, "") + cells.pop(column)
