"""A stack's Flower."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from errandry.runtime.roles import ROLES
from errandry_services.launcher.roles import FLOWER_USER
from tests.support.stack import Stack
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until


@contextmanager
def flower_client(stack: Stack) -> Iterator[httpx.Client]:
    """Yields a client once Flower has received events from a worker of every role, and has inspected those workers."""
    url, auth = f"http://127.0.0.1:{stack['flower'].port}", (FLOWER_USER, stack.env["ERRANDRY_FLOWER_PASSWORD"])
    with httpx.Client(base_url=url, auth=auth, timeout=WAIT_TIMEOUT_S, trust_env=False) as client:

        def knows_all() -> bool:
            online, inspected = client.get("/api/workers?status=1").json(), client.get("/api/workers").json()
            return len(online) == sum("active_queues" in worker for worker in inspected.values()) == len(ROLES)

        wait_until(knows_all)
        yield client
