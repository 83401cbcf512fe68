"""A saved web page's visible text, with its headings and tables in Markdown."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from errandry.files import refusals
from errandry.files.tables import table_text
from errandry.formats.markup import readable

_HEADINGS = "h1, h2, h3, h4, h5, h6"
_MAX_SPAN = 1000
_TABLE = re.compile("\ufdd0(\\d+)\ufdd0")
"""Holds a table's place while the page becomes text. U+FDD0 is reserved for such use."""


def page_text(markup: str) -> str:
    tables: list[str] = []

    def rewrite(page: LexborHTMLParser) -> None:
        for heading in page.css(f":is({_HEADINGS}):not(:has({_HEADINGS}))"):
            if text := _line(heading):
                _replace(heading, f"{'#' * int((heading.tag or '')[1])} {text}")
        # A table that holds headings or tables only lays the page out.
        for table in page.css(f"table:not(:has(table, main, {_HEADINGS}))"):
            if len(rows := _rows(table)) > 1 and any(len(row) > 1 for row in rows):
                tables.append("\n\n".join([*map(_line, table.css("caption")), table_text(rows)]))
                _replace(table, f"\ufdd0{len(tables) - 1}\ufdd0")

    try:
        title, text = readable(markup.replace("\ufdd0", ""), rewrite)
    except SelectolaxError:  # Any text is valid HTML to the parser, so it fails only for lack of memory.
        raise refusals.out_of_memory() from None
    text = _TABLE.sub(lambda found: f"\n{tables[int(found[1])]}\n", text)
    return f"# {title}\n{text}" if title and text and not re.search("^# ", text, re.MULTILINE) else text


def _replace(node: LexborNode, text: str) -> None:
    for child in list(node.iter(include_text=True)):
        child.decompose(recursive=False)
    node.insert_child(text)


def _line(node: LexborNode) -> str:
    for block in node.css("br, p, div, li"):
        block.insert_before(" ")
        block.insert_after(" ")
    return " ".join(node.text().split())


def _rows(table: LexborNode) -> list[dict[int, str]]:
    """A cell that spans rows is repeated in each of them."""
    lines = table.css("tr")
    rows: list[dict[int, str]] = [{} for _ in lines]
    for number, line in enumerate(lines):
        column = 0
        for cell in line.css("td, th"):
            while column in rows[number]:
                column += 1
            cells = dict.fromkeys(range(column, column + _span(cell, "colspan")), "") | {column: _line(cell)}
            for row in rows[number : number + _span(cell, "rowspan")]:
                row.update(cells)
    return rows


def _span(cell: LexborNode, name: str) -> int:
    found = re.match(r"\s*([1-9]\d{0,5})", cell.attributes.get(name) or "")
    return min(int(found[1]), _MAX_SPAN) if found else 1
