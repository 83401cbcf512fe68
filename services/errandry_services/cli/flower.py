"""`errandry flower`."""

import logging
import signal
from typing import Any

import click

from errandry.effects import ROLES
from errandry.errors import ErrandryError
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
    if not password.strip() or not password.isascii():  # Flower can compare nothing else.
        raise ErrandryError("bad_settings", "Flower needs a password. Set ERRANDRY_FLOWER_PASSWORD, in ASCII.")
    require_free(port, host)

    from errandry_workers.app import make_app

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    flower = _flower(make_app(settings), host, port, password)
    flower.start_http_server()
    click.echo(f"Flower is at http://{host}:{port}, for the user {FLOWER_USER}.")
    # It keeps nothing worth saving, and an orderly exit would wait for threads that wait for the broker.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    flower.start()


def _flower(celery: Any, host: str, port: int, password: str) -> Any:
    from flower.app import Flower
    from flower.options import options
    from flower.urls import settings
    from flower.views import BaseHandler
    from tornado.ioloop import PeriodicCallback

    options.address, options.port = host, port
    options.basic_auth = [f"{FLOWER_USER}:{password}"]
    options.read_only = True  # Turns are cancelled and retried through the API, where Postgres hears of it.
    options.enable_events = False  # Workers send events unasked.
    options.max_tasks = 10_000
    options.purge_offline_workers = 300
    options.tasks_columns = "name,uuid,state,args,received,runtime,worker,exception"
    # Flower would list only the queues that have a worker, hiding just the one that is filling up.
    BaseHandler.get_active_queue_names = lambda _: list(ROLES)
    with celery.connection() as broker:  # Flower reads queue lengths without the TLS options in the URL.
        celery.conf.broker_use_ssl = broker.ssl
    flower = Flower(capp=celery, options=options, **settings)

    def inspect_newcomers() -> None:
        """Flower itself asks only as it starts, and waits a second for each answer, which a busy worker may miss."""
        wanted = set(flower.inspector.methods_to_inspect(None))
        for name, worker in list(flower.events.state.workers.items()):
            if worker.alive and not wanted.issubset(flower.workers.get(name, ())):
                flower.update_workers(name)

    PeriodicCallback(inspect_newcomers, 2000).start()
    return flower
