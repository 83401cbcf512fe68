"""`errandry doctor`"""

import asyncio

import click

from errandry.errors import ErrandryError
from errandry.formats.passwords import without_passwords
from errandry_services.cli.connection import deployed_settings
from errandry_services.terminal import printable


@click.command("doctor")
@click.option(
    "--wait",
    "wait_s",
    default=10,
    show_default=True,
    metavar="SECONDS",
    type=click.IntRange(1, 3600),
    help="How long a worker may take to answer.",
)
def command(wait_s: int) -> None:
    """Check settings, files, stores, workers and models, and say how to fix what is wrong.

    Each model gets a few short calls. It exits with 1 on a fault.
    """
    faults = asyncio.run(_report(wait_s))
    click.echo(f"\n{faults} {'fault' if faults == 1 else 'faults'}." if faults else "\nNo faults.")
    if faults:
        raise SystemExit(1)


async def _report(wait_s: float) -> int:
    try:
        settings = deployed_settings()
    except ErrandryError as error:
        _show("settings", False, error.detail)
        return 1

    from errandry_services.doctor import run_checks

    faults = 0
    async for subject, finding in run_checks(settings, wait_s):
        _show(subject, finding.ok, finding.text)
        faults += not finding.ok
    return faults


def _show(subject: str, ok: bool, text: str) -> None:
    mark = click.style("ok   ", fg="green") if ok else click.style("FAULT", fg="red", bold=True)
    click.echo(f"{mark} " + printable(without_passwords(f"{subject}: {text}")).replace("\n", "\n      "))
