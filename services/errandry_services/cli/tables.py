"""Rows for a terminal or a pipe."""

from collections.abc import Sequence

import click

from errandry_services.terminal import one_line


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[heading.upper() for heading in headings], *([one_line(str(value)) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
