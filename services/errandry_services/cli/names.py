"""The names that operators give to tenants and keys."""

import re

import click


def checked_name(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    if not re.fullmatch(r"\w[\w.@ -]{0,63}", name):
        raise click.BadParameter("use 1 to 64 letters, digits, spaces and . _ @ -, beginning with a letter or digit.")
    return name
