"""Rows of cells as a Markdown table, whose header a passage can repeat."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median_high

Row = Mapping[int, str]
"""Cells by their column."""

_HEADER_WITHIN = 20


def table_text(rows: Iterable[Row]) -> str:
    """Leaves out empty rows and columns. Titles above the header become lines of text."""
    cleaned = ({at: text for at, cell in sorted(row.items()) if (text := " ".join(cell.split()))} for row in rows)
    filled = [row for row in cleaned if row]
    if not filled:
        return ""
    start = _header(filled)
    titles = [" ".join(row.values()) for row in filled[:start]]
    columns = sorted({column for row in filled[start:] for column in row})
    lines = [_line(row.get(column, "").replace("|", "\\|") for column in columns) for row in filled[start:]]
    lines.insert(1, _line("---" for _ in columns))
    return "\n\n".join([*titles, "\n".join(lines)])


def _header(rows: Sequence[Row]) -> int:
    """The first row that fills more than half of the columns that most rows fill."""
    top = rows[: 2 * _HEADER_WITHIN]
    wide = [row for row in top if len(row) > 1]
    # A few rows that are wider than all the rest are notes beside a list.
    if not wide or (len(wide) < len(top) / 3 and len(top[-1]) == 1):
        return 0
    usual, left = median_high(map(len, wide)), min(map(min, wide))
    for index, row in enumerate(top[:_HEADER_WITHIN]):
        # The column of row labels often has no name.
        if len(row) + (min(row) == left + 1) > usual / 2:
            return index
    return 0


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
