"""A worker process: Celery takes the bells, and each of its threads waits on the one event loop that does the work."""

import asyncio
import gc
import os
import secrets
import socket
import threading
import warnings
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from importlib import import_module
from typing import Any, TypeVar

import uvloop
from celery import signals
from celery.exceptions import SecurityWarning

from errandry import logs, tracing
from errandry.deployment import connect
from errandry.effects import Role
from errandry.settings import Settings
from errandry_workers.app import make_app
from errandry_workers.reports import BatchedReports
from errandry_workers.worker import Worker, WorkFailed

Result = TypeVar("Result")
Handler = Callable[..., Awaitable[None]]
"""Answers one bell. Each role's module gives one from its `serve(worker)`."""


def run(settings: Settings, role: Role, slots: int) -> int:
    """Returns the exit code, after SIGTERM or SIGINT and once the work in hand is done."""
    logs.configure(role, settings.log_level)
    tracing.configure(role)
    # Celery warns root about pickled messages, and only JSON is accepted.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    serve: Callable[[Worker], AbstractAsyncContextManager[Handler]] = import_module(f"{__package__}.{role}").serve
    name = f"{role}-{os.getpid()}-{secrets.token_hex(2)}@{socket.gethostname()}"
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="loop", daemon=True).start()
    resources = AsyncExitStack()

    def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def start() -> tuple[Worker, Handler]:
        worker = Worker(await resources.enter_async_context(connect(settings)), role, name, slots)
        resources.push_async_callback(worker.close)
        return worker, await resources.enter_async_context(serve(worker))

    try:
        worker, handler = wait_for(start())
        app = make_app(settings)
        app.steps["consumer"].add(BatchedReports)

        @app.task(name=role, throws=(WorkFailed,), typing=False)  # type: ignore[untyped-decorator]
        def answer_bell(subject: str, echo: bool = False, **options: Any) -> None:
            wait_for(worker.echo(subject) if echo else worker.occupy(handler(subject, **options)))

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
        gc.freeze()
        consumer.start()
        return int(consumer.exitcode or 0)
    finally:
        wait_for(resources.aclose())
