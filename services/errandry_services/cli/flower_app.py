"""Flower's web application, set up for Errandry.

Flower documents only its command line, which cannot list a queue that has no worker, ask a late worker for its details,
or put every page behind the password. So this module, and no other, uses Flower's classes. pyproject.toml holds Flower
to one minor version, and tests/services/cli/test_flower.py fails if one of those classes changes.
"""

from typing import Any

from flower.app import Flower
from flower.options import options
from flower.urls import settings
from flower.views import BaseHandler
from tornado.ioloop import PeriodicCallback

from errandry.bus import Bus
from errandry.formats.jsontext import Json
from errandry.runtime.roles import ROLES
from errandry_services.cli.flower_password import require_password
from errandry_services.launcher.roles import FLOWER_USER


class _Queues:
    """Flower's own reader of queue lengths would ask only the first sentinel, and only database 0 of a Unix socket."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def queues(self, names: list[str]) -> list[Json]:
        return [{"name": name, "messages": await self._bus.queue_length(name)} for name in names]


def make_flower(celery: Any, redis_url: str, host: str, port: int, password: str) -> Any:
    options.address, options.port = host, port
    options.basic_auth = [f"{FLOWER_USER}:{password}"]
    options.read_only = True  # Turns are cancelled and retried through the API, so that Postgres records it.
    options.enable_events = False  # Workers already send events.
    options.max_tasks = 10_000
    options.purge_offline_workers = 300
    options.tasks_columns = "name,uuid,state,args,received,runtime,worker,exception"
    # Flower would list only the queues that have a worker, hiding just the one that is filling up.
    BaseHandler.get_active_queue_names = lambda _: list(ROLES)
    queues = _Queues(Bus(redis_url))
    BaseHandler.get_broker = lambda _: queues
    flower = Flower(capp=celery, options=options, **settings)
    require_password(flower, FLOWER_USER, password)

    def inspect_newcomers() -> None:
        """Flower inspects workers only at start-up, with a timeout of one second that a busy worker may miss."""
        wanted = set(flower.inspector.methods_to_inspect(None))
        for name, worker in list(flower.events.state.workers.items()):
            if worker.alive and not wanted.issubset(flower.workers.get(name, ())):
                flower.update_workers(name)

    PeriodicCallback(inspect_newcomers, 2000).start()
    return flower
