"""CSV and TSV. The separator is the one that splits most rows alike: `csv.Sniffer` fails on titles and short rows."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from errandry.files.tables import table_text

_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_SAMPLE_ROWS = 200


def separated_text(text: str) -> str:
    csv.field_size_limit(sys.maxsize)
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE)
    lines = [line + "\n" for line in text[declared.end() if declared else 0 :].split("\n")]
    fits = {mark: _fit(lines, mark) for mark in _SEPARATORS}
    best = max(fits, key=lambda mark: fits[mark])
    separator = declared[1] if declared else best if fits[best][0] else _NO_SEPARATOR
    return table_text(dict(enumerate(cells)) for cells in _records(lines, separator))


def is_tabbed(text: str) -> bool:
    """Whether it is a table as a spreadsheet saves one in a .txt file: every line has the same number of tabs."""
    lines = [line for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line]
    counts = {line.count("\t") for line in lines}
    return len(lines) > 1 and len(counts) == 1 and 0 not in counts and not lines[1].startswith("\t")


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many rows have the most common number of cells, and how many are split at all."""
    rows = list(islice(_records(lines, separator), _SAMPLE_ROWS))
    split = [cells for cells in rows if len(cells) > 1]
    alike = max(Counter(map(len, split)).values(), default=0)
    # In a single column of sentences, the header has no comma, and a space follows each of the others.
    is_spaced = all(separator not in line.replace(f"{separator} ", "") for line in lines[:_SAMPLE_ROWS])
    if not split or (is_spaced and len(rows[0]) == 1 and alike < 0.7 * len(rows)):
        return 0, 0
    return alike, len(split)


def _records(lines: list[str], separator: str) -> Iterator[list[str]]:
    at = 0
    while at < len(lines):
        rest = (lines[index] for index in range(at, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            at += reader.line_num
        except csv.Error:  # A quote that is out of place must not swallow the rows below.
            cells = next(csv.reader([lines[at]], delimiter=separator, skipinitialspace=True))
            at += 1
        if any(cell.strip() for cell in cells):
            yield [cell.strip("\0\ufeff") for cell in cells]
