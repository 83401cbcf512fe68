"""`errandry keys`"""

import click

from errandry.errors import ErrandryError
from errandry.store import Database, keys, tenants
from errandry_services.cli.database import with_database
from errandry_services.cli.names import checked_name
from errandry_services.cli.tables import print_table


@click.group("keys")
def command() -> None:
    """Create, list and revoke API keys."""


@command.command()
@click.option(
    "--tenant", default=tenants.DEFAULT_TENANT, show_default=True, callback=checked_name, help="Created if new."
)
@click.option("--name", default="key", callback=checked_name, help="Recorded with the decisions that this key makes.")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(keys.SCOPES),
    multiple=True,
    default=["use"],
    show_default=True,
    help="What the key may do; repeat it for more. `admin` includes the others.",
)
def create(tenant: str, name: str, scopes: tuple[str, ...]) -> None:
    """Print a new key. Only its hash is stored."""

    async def work(db: Database) -> tuple[str, str]:
        await tenants.save(db, tenant, {})
        return await keys.create(db, tenant, name, sorted(set(scopes)))

    key_id, key = with_database(work)
    click.echo(f"Key {key_id} for the tenant {tenant}. It is shown only this once:", err=True)
    click.echo(key)


@command.command("list")
def list_keys() -> None:
    """List every tenant's keys."""
    rows = [
        [
            key["id"],
            key["tenant"],
            key["name"],
            ",".join(key["scopes"]),
            key["created_at"][:10],
            (key["revoked_at"] or "")[:10],
        ]
        for key in with_database(keys.list_all)
    ]
    print_table(["id", "tenant", "name", "scopes", "created", "revoked"], rows)


@command.command()
@click.argument("key_id", metavar="ID")
def revoke(key_id: str) -> None:
    """Revoke a key and its conversation tokens. Gateways notice within seconds, and close its streams."""
    if not with_database(lambda db: keys.revoke(db, key_id)):
        raise ErrandryError("key_not_found", "No key has this id. `errandry keys list` shows the ids.")
    click.echo(f"Revoked {key_id}.")
