"""`errandry tenants`"""

from datetime import UTC, datetime, timedelta

import click

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.store import Database, tenants
from errandry.store.pages import Paging
from errandry_services.cli.database import with_database
from errandry_services.cli.names import checked_name
from errandry_services.cli.tables import print_table

_COUNT = click.IntRange(0, 2**31 - 1)
_USAGE = "day task model calls input_tokens cached_input_tokens cache_write_input_tokens output_tokens cost currency"


@click.group("tenants")
def command() -> None:
    """List tenants, set their limits, and show their usage."""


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
    """List tenants with their limits, their backlog and today's tokens and cost."""
    found = with_database(tenants.list_all)
    print_table(list(found[0]), [["-" if value is None else value for value in row.values()] for row in found])


@command.command("usage")
@click.argument("name", default=tenants.DEFAULT_TENANT)
@click.option("--days", type=click.IntRange(1, 3660), default=30, show_default=True, help="How many, up to today.")
def show_usage(name: str, days: int) -> None:
    """Show a tenant's model calls, tokens and costs by day (UTC), task and model."""
    today = datetime.now(UTC).date()

    async def read(db: Database) -> list[Json]:
        if name not in [tenant["name"] for tenant in await tenants.list_all(db)]:
            raise ErrandryError("unknown_tenant", f"No tenant is named {name!r}. See `errandry tenants list`.")
        rows: list[Json] = []
        after = None
        while True:  # No limit would do instead, since a page also ends at a size in bytes.
            found = await tenants.usage(db, name, today - timedelta(days - 1), today, Paging(after, 1000))
            rows += found["items"]
            if (after := found["next"]) is None:
                return rows

    columns = _USAGE.split()
    print_table(columns, [["-" if row[key] is None else row[key] for key in columns] for row in with_database(read)])
