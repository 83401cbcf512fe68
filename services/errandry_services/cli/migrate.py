"""`errandry migrate`"""

import click

from errandry_services.cli.connection import deployed_settings


@click.command("migrate")
def command() -> None:
    """Prepare the database, or bring it up to date."""
    from errandry.store.migration import migrate

    revision = migrate(deployed_settings().required("database_url"), lambda text: click.echo(text, err=True))
    click.echo(f"The database is at revision {revision}.")
