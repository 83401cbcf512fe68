"""`errandry gateway`"""

import click

from errandry_services.cli.connection import deployed_settings
from errandry_services.launcher.ports import GATEWAY_PORT, LOOPBACK


@click.command("gateway")
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=GATEWAY_PORT, type=click.IntRange(1, 65535), show_default=True, help="The port to listen on."
)
def command(host: str, port: int) -> None:
    """Run the HTTP gateway."""
    from errandry_services.gateway.server import run

    run(deployed_settings(), host, port)
