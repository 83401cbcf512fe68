"""Writes a table as an Excel workbook in which text stays text, and no cell is a formula."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, BinaryIO

from xlsxwriter import Workbook

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.cells import EXCEL_DIGITS
from errandry_services.batch.columns import CONTINUED, RESULTS_SHEET, as_text

MAX_CELL_UNITS = 32_767
"""Excel counts in UTF-16, so an emoji is two."""
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384


def write_workbook(file: BinaryIO, table: Sequence[Sequence[Any]]) -> None:
    """The first row of `table` is its header."""
    columns = [part for column in zip(*table, strict=True) for part in _fitted(column)]
    if len(table) > MAX_ROWS or len(columns) > MAX_COLUMNS:
        detail = f"A sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. Split the file, or write .csv."
        raise ErrandryError("file_too_large", detail)
    with Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet(RESULTS_SHEET)
        # With the format `@`, a cell stays text when somebody edits it, too.
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        heading = book.add_format({"num_format": "@", "bold": True})
        figure = book.add_format({"valign": "top"})
        sheet.freeze_panes(1, 0)
        for x, column in enumerate(columns):
            sheet.set_column(x, x, min(60, 3 + max(len(as_text(value)) for value in column)), text)
            for y, value in enumerate(column):
                if isinstance(value, bool):
                    sheet.write_boolean(y, x, value, figure)
                elif not isinstance(value, str):
                    sheet.write_number(y, x, value, figure)
                elif value:
                    sheet.write_string(y, x, value, text if y else heading)


def _fitted(column: Sequence[Any]) -> list[list[Any]]:
    """The column, and as many more as its longest text needs."""
    cells = [[value] if _is_exact(value) else _pieces(as_text(value)) for value in column]
    parts = [[cell[index] if index < len(cell) else "" for cell in cells] for index in range(max(map(len, cells)))]
    for part in parts[1:]:
        part[0] = column[0][:100] + CONTINUED
    return parts


def _is_exact(value: Any) -> bool:
    """Whether a spreadsheet would keep the value as it is. A longer number is written as text."""
    if not jsontext.is_number(value):
        return isinstance(value, bool)
    number = Decimal(str(value))
    return len(number.as_tuple().digits) <= EXCEL_DIGITS and abs(number.adjusted()) < EXCEL_DIGITS


def _pieces(text: str) -> list[str]:
    pieces = []
    while text:
        pieces.append(text[:MAX_CELL_UNITS].encode("utf-16-le")[: 2 * MAX_CELL_UNITS].decode("utf-16-le", "ignore"))
        text = text[len(pieces[-1]) :]
    return pieces
