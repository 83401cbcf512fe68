"""`errandry flower`."""

import signal

import click

from errandry.errors import ErrandryError
from errandry.runtime import logs
from errandry_services.cli.connection import deployed_settings
from errandry_services.launcher.ports import FLOWER_PORT, LOOPBACK, require_free
from errandry_services.launcher.roles import FLOWER_USER


@click.command("flower")
@click.option("--host", default=LOOPBACK, show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=FLOWER_PORT, show_default=True, type=click.IntRange(1, 65535), help="The port to listen on."
)
def command(host: str, port: int) -> None:
    """Watch workers, queues and tasks in Flower.

    The user is `errandry`, and the password is ERRANDRY_FLOWER_PASSWORD.
    """
    settings = deployed_settings()
    password = settings.flower_password.get_secret_value() if settings.flower_password else ""
    if not password.strip() or not password.isascii():  # Flower can compare only ASCII.
        raise ErrandryError("bad_settings", "Flower needs a password. Set ERRANDRY_FLOWER_PASSWORD, in ASCII.")
    require_free(port, host)

    from errandry_services.cli.flower_app import make_flower
    from errandry_workers.app import make_app

    logs.configure("flower", settings.log_level)
    flower = make_flower(make_app(settings), settings.required("redis_url"), host, port, password)
    flower.start_http_server()
    click.echo(f"Flower is at http://{host}:{port}, for the user {FLOWER_USER}.")
    # Flower has nothing to save, and an orderly exit would wait for threads that are blocked on the broker.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    flower.start()
