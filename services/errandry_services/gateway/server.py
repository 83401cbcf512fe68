"""The gateway as a process."""

import asyncio
import logging
import resource
import socket
from contextlib import AsyncExitStack, suppress
from types import FrameType

import uvicorn
import uvloop

from errandry.errors import ErrandryError
from errandry.runtime import garbage, logs, tracing
from errandry.runtime.isolation import Isolation
from errandry.runtime.periodic import repeat, stop
from errandry.runtime.scratch import SWEEP_S, delete_abandoned
from errandry.settings import Settings
from errandry.store.connections import connect
from errandry.store.files import Transfers
from errandry.store.health import Health
from errandry.store.links import load_links
from errandry_services.gateway.app import make_app
from errandry_services.gateway.credentials import Credentials
from errandry_services.gateway.folder import TasksFolder
from errandry_services.gateway.knowledge_folder import KnowledgeFolder
from errandry_services.gateway.metrics import Metrics
from errandry_services.gateway.state import Gateway
from errandry_services.gateway.watches import SWEEP_PAUSE_S, Watches
from errandry_workers.search import Search

STALL_S = 30
"""The kernel drops a connection whose reader takes nothing for this long. An event stream can then be resumed."""

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """Ends the event streams as shutdown begins. Uvicorn would wait for them, and its lifespan hook comes after that.

    Neither method is documented as a hook. So pyproject.toml holds uvicorn to one minor version, and
    tests/services/gateway/test_shutdown.py fails if uvicorn stops calling one.
    """

    def __init__(self, config: uvicorn.Config, watches: Watches) -> None:
        super().__init__(config)
        self._watches = watches

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, does not raise the signal again at the end: the last wakeups are still to be sent."""
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._watches.close_all()
        await super().shutdown(sockets)


def run(settings: Settings, host: str, port: int) -> None:
    logs.configure("gateway", settings.log_level)
    tracing.configure("gateway")
    with suppress(ValueError, OSError):  # Each stream is an open file.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(_serve(settings, host, port))


async def _serve(settings: Settings, host: str, port: int) -> None:
    async with connect(settings, fail_fast=True) as connections, AsyncExitStack() as exits:
        db, bus, isolation = connections.db, connections.bus, Isolation()
        exits.push_async_callback(isolation.close)
        watches, folder = Watches(db, bus, settings.limits.open_streams), TasksFolder(settings, db, isolation)
        await exits.enter_async_context(folder.copy)
        await folder.sync()
        app = make_app(settings)
        credentials, links = Credentials(settings, db), await load_links(db, settings)
        transfers, search = Transfers(db, settings.limits), Search(db, settings.embeddings)
        health = Health(db, bus, settings.workers.lease_s)
        await health.check()
        app.state.gateway = Gateway(
            settings,
            db,
            bus,
            credentials,
            links,
            watches,
            folder,
            Metrics(db, health),
            transfers,
            search,
            isolation,
            health,
        )
        knowledge = KnowledgeFolder(settings, db, transfers)
        await exits.enter_async_context(knowledge.copy)
        config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # A URL may hold a token, or be a consent link.
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
            backlog=4096,
        )
        with _listen(host, port) as listener:
            actions = (folder.sync, 1), (knowledge.sync, 2), (watches.sweep, SWEEP_PAUSE_S), (delete_abandoned, SWEEP_S)
            checks = (health.check_postgres, 1), (health.check_redis, 1)
            background = [asyncio.create_task(repeat(*action)) for action in (*actions, *checks)]
            logger.info("Listening on %s:%d", host, port)
            garbage.freeze_startup()
            try:
                await _Server(config, watches).serve([listener])
            finally:
                await stop(*background)
                await search.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        detail = f"Cannot listen on {host}:{port}: {error.strerror}. Stop what uses it, or choose another --port."
        raise ErrandryError("port_busy", detail) from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALL_S * 1000)
    return listener
