"""`errandry migrate`"""

import click

from errandry_services.cli.connection import deployed_settings


@click.command("migrate")
def command() -> None:
    """Prepare the database, or bring it up to date."""
    from errandry.store.schema import migrate

    click.echo(f"The database is at revision {migrate(deployed_settings().required('database_url'))}.")
