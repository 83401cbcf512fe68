"""`--timezone`, for the commands that speak for a user."""

import click

from errandry.formats.diagnostics import quoted
from errandry.formats.zones import checked_zone


def _checked(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return checked_zone(name) if name else None
    except ValueError as error:
        raise click.BadParameter(f"{quoted(name)} {error}") from None


zone_option = click.option(
    "--timezone", metavar="ZONE", callback=_checked, help="The user's time zone, such as Europe/Paris or UTC+8."
)
