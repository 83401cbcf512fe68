"""`errandry tenants`"""

import click

from errandry.store import tenants
from errandry_services.cli.database import with_database
from errandry_services.cli.names import checked_name
from errandry_services.cli.tables import print_table

_COUNT = click.IntRange(0, 2**31 - 1)


@click.group("tenants")
def command() -> None:
    """List tenants, and set their limits."""


@command.command("set")
@click.argument("name", callback=checked_name)
@click.option("--messages-per-minute", type=_COUNT, help="Past it, 429. A minute's worth may come at once.")
@click.option("--concurrent-turns", type=_COUNT, help="Further turns wait in the backlog.")
@click.option("--queued-turns", type=_COUNT, help="Past it, 429. Default: `limits.queued_turns`.")
@click.option("--tokens-per-day", type=click.IntRange(0, 2**63 - 1), help="Past it, 429 until midnight UTC.")
def set_limits(name: str, **limits: int | None) -> None:
    """Set a tenant's limits, at once and on every host. 0 lifts a limit. The tenant is created if it is new."""
    given = {limit: value or None for limit, value in limits.items() if value is not None}
    with_database(lambda db: tenants.save(db, name, given))
    click.echo(f"Saved the tenant {name}.")


@command.command("list")
def list_tenants() -> None:
    """List tenants with their limits, their backlog and today's tokens."""
    found = with_database(tenants.list_all)
    print_table(list(found[0]), [["-" if value is None else value for value in row.values()] for row in found])
