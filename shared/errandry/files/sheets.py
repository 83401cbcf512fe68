"""An Excel workbook's visible sheets, each as a heading and a table."""

from bisect import bisect_right
from typing import Any

from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from errandry.files import refusals
from errandry.files.results import FileLimits
from errandry.files.tables import table_text
from errandry.formats.cells import cell_text
from errandry.formats.workbooks import WorkbookReader

_UNCALCULATED = "(not calculated)"


def workbook_text(data: bytes, limits: FileLimits) -> str:
    reader = WorkbookReader(data)
    if not reader.wb.worksheets:
        raise refusals.unsupported("a Strict Open XML workbook", "Save it as an ordinary Excel workbook (.xlsx).")
    parts: list[str] = []
    for sheet in reader.wb.worksheets:
        if sheet.sheet_state == "visible":
            rows = _values(sheet, sum(map(len, parts)), limits)
            _complete(rows, reader, sheet.title)
            if table := table_text(rows[number] for number in sorted(rows)):
                parts.append(f"# {sheet.title}\n\n{table}")
    if not parts and any(name.startswith("xl/media/") for name in reader.archive.namelist()):
        raise refusals.only_pictures()
    return "\n\n".join(parts)


def _values(sheet: Any, characters: int, limits: FileLimits) -> dict[int, dict[int, str]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    rows: dict[int, dict[int, str]] = {}
    for row in sheet.iter_rows():
        for cell in row:
            if cell.value not in (None, ""):
                text = cell_text(cell.value, cell.number_format, rounded=True)
                rows.setdefault(cell.row, {})[cell.column] = text
                refusals.check_length(characters := characters + len(text) + len(" | "), limits)
    return rows


def _complete(rows: dict[int, dict[int, str]], reader: WorkbookReader, sheet: str) -> None:
    """Marks formulas that have no value, and repeats a cell that spans rows in each of them."""
    numbers = sorted(rows)
    for element in reader.sheet_elements(sheet, "c", "row", "mergeCell"):
        if area := element.get("ref"):
            column, first, _, last = range_boundaries(area)
            if text := rows.get(first, {}).get(column):
                for number in numbers[bisect_right(numbers, first) : bisect_right(numbers, last)]:
                    rows[number][column] = text
        elif reader.is_uncalculated(element) and (address := element.get("r")):
            number, column = coordinate_to_tuple(address)
            rows.setdefault(number, {})[column] = _UNCALCULATED
