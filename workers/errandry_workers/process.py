"""A worker process: Celery receives wakeups, and its threads wait on the one event loop that does the work."""

import asyncio
import os
import secrets
import socket
import threading
import warnings
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial
from typing import Any, TypeVar

import uvloop
from celery import signals
from celery.exceptions import SecurityWarning

from errandry.formats.rows import from_row
from errandry.runtime import garbage, logs, tracing
from errandry.runtime.roles import Role
from errandry.settings import Settings
from errandry.store.connections import connect
from errandry_workers import reports
from errandry_workers.app import make_app
from errandry_workers.consumer import BatchedReports, NoRequeue, send_event
from errandry_workers.worker import Handler, Worker, WorkFailed

T = TypeVar("T")


def run(settings: Settings, role: Role, slots: int) -> int:
    """Returns the exit code, after SIGTERM or SIGINT and once the running work is done."""
    logs.configure(role, settings.log_level)
    tracing.configure(role)
    # Celery warns root about pickled messages, and only JSON is accepted.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    serve = _load(role)
    name = f"{role}-{os.getpid()}-{secrets.token_hex(2)}@{socket.gethostname()}"
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="loop", daemon=True).start()
    resources = AsyncExitStack()

    def wait_for(work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def start() -> tuple[Worker, Handler]:
        worker = Worker(await resources.enter_async_context(connect(settings)), role, name, slots)
        resources.push_async_callback(worker.close)
        await worker.health.check_redis()  # Its name must be in Redis before its first heartbeat.
        return worker, await resources.enter_async_context(serve(worker))

    try:
        worker, handler = wait_for(start())
        app = make_app(settings)
        app.steps["consumer"].update((BatchedReports, NoRequeue))

        @app.task(name=role, throws=(WorkFailed,), typing=False)  # type: ignore[untyped-decorator]
        def handle_wakeup(subject: str, echo: bool = False, **options: Any) -> str:
            def work() -> None:
                wait_for(worker.echo(subject) if echo else worker.occupy(from_row(handler, options, subject)))

            return reports.run(handle_wakeup.request.id, partial(send_event, consumer.consumer), work)

        signals.setup_logging.connect(lambda **_: None, weak=False)
        signals.worker_ready.connect(lambda **_: loop.call_soon_threadsafe(worker.begin), weak=False)
        signals.worker_shutting_down.connect(lambda **_: loop.call_soon_threadsafe(worker.drain), weak=False)
        consumer = app.Worker(
            hostname=name,
            queues=[role],
            pool_cls="threads",
            concurrency=slots,
            without_gossip=True,
            without_mingle=True,
            quiet=True,
        )
        garbage.freeze_startup()
        consumer.start()
        return int(consumer.exitcode or 0)
    finally:
        wait_for(resources.aclose())


def _load(role: Role) -> Callable[[Worker], AbstractAsyncContextManager[Handler]]:
    """Imports only this role's code, since each process pays for its imports in memory."""
    match role:
        case "llm":
            from errandry_workers.llm import serve
        case "parser":
            from errandry_workers.parser import serve
        case "tools":
            from errandry_workers.tools import serve
        case "files":
            from errandry_workers.files import serve
        case "upkeep":
            from errandry_workers.upkeep import serve
    return serve
