"""`errandry worker`"""

import click

from errandry.runtime.roles import ROLES, Role
from errandry_services.cli.connection import deployed_settings


@click.command("worker")
@click.argument("role", type=click.Choice(ROLES))
@click.option("--slots", type=click.IntRange(1), help="How much it works on at once. Default: `workers.ROLE_slots`.")
def command(role: Role, slots: int | None) -> None:
    """Run one Celery worker."""
    from errandry_workers.process import run

    settings = deployed_settings()
    raise SystemExit(run(settings, role, slots or getattr(settings.workers, f"{role}_slots", 2)))
