"""Tells the total under a table from a row that only has the word in it, such as a customer named Total."""

import re
from collections.abc import Sequence
from decimal import Decimal

_LABEL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_AMOUNT = re.compile(r"[^\w-]{0,3}(-?)\W{0,3}?([0-9][0-9.,'\s]{0,40}?)(?:[.,]([0-9]{1,2}))?[^\w.,]{0,3}")


def is_total(cells: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Whether the row is a label and figures, each of which adds up the column above it."""
    filled = [(index, cell) for index, cell in enumerate(cells) if cell]
    if len(above) < 2 or len(filled) < 2 or not _LABEL.fullmatch(filled[0][1]):
        return False
    if not any(_amount(cell) for _, cell in filled):  # Zeros add up by chance.
        return False
    return all(_amount(cell) == _sum([row[index] for row in above]) for index, cell in filled[1:])


def _sum(column: Sequence[str]) -> Decimal:
    """A spreadsheet's total of a column of text is the number of its cells."""
    amounts = [amount for cell in column if (amount := _amount(cell)) is not None]
    filled = sum(map(bool, column))
    return sum(amounts, Decimal()) if len(amounts) * 2 > filled else Decimal(filled)


def _amount(cell: str) -> Decimal | None:
    """Reads `$1,200.50` and `1.200,5 €` alike: only one or two digits after a mark are decimals."""
    found = _AMOUNT.fullmatch(cell)
    return Decimal(f"{found[1]}{re.sub('[^0-9]', '', found[2])}.{found[3] or 0}") if found else None
