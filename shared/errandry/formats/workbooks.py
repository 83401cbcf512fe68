"""An Excel workbook, streamed by openpyxl, and the facts that it leaves out when it streams."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

NS = f"{{{SHEET_MAIN_NS}}}"


class WorkbookReader(ExcelReader):  # type: ignore[misc]
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        self.read()
        settings = self.elements(self.parser.workbook_part_name, "calcPr")
        self._is_stale = any(is_set(each, "fullCalcOnLoad") for each in settings)

    def read_strings(self) -> None:
        """Leaves escapes to `cell_text`. openpyxl undoes `_x005F_` alone, which turns plain text into an escape."""
        if part := self.package.find(SHARED_STRINGS):
            texts = (Text.from_tree(each) for each in self.elements(part.PartName[1:], "si"))
            self.shared_strings = [text.content if text else "" for text in texts]

    def elements(self, part: str, *names: str) -> Iterator[Element]:
        with self.archive.open(part) as source:
            for _, element in iterparse(source):
                if element.tag.removeprefix(NS) in names:
                    yield element
                    element.clear()

    def sheet_elements(self, sheet: str, *names: str) -> Iterator[Element]:
        part = next(link.target for each, link in self.parser.find_sheets() if each.name == sheet)
        return self.elements(part, *names)

    def is_uncalculated(self, cell: Element) -> bool:
        """A program that cannot calculate stores no value, or stores 0 and asks for a calculation on opening."""
        if cell.find(f"{NS}f") is None:
            return False
        value = cell.findtext(f"{NS}v")
        return (not value and cell.get("t") != "str") or (self._is_stale and value == "0")


def is_set(element: Element, name: str) -> bool:
    return element.get(name) in ("1", "true")
