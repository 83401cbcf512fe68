"""What every role shares: its heartbeat, the claims that it holds, and retries while Postgres is down."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from errandry.bus.keys import LOG_TTL_S
from errandry.runtime import periodic
from errandry.runtime.isolation import Isolation
from errandry.runtime.roles import Role
from errandry.store import Unavailable, jobs
from errandry.store.connections import Connections
from errandry.store.health import Health
from errandry_workers.claims import Claim

T = TypeVar("T")
Handler = Callable[..., Awaitable[None]]
"""Handles one wakeup. Each role's module yields a handler from its `serve(worker)`."""

logger = logging.getLogger(__name__)


class WorkFailed(Exception):
    """Raised once a failure is recorded, so that Flower shows it. It holds only the error's code, never content."""


class Worker:
    def __init__(self, connections: Connections, role: Role, name: str, slots: int) -> None:
        self.settings, self.db, self.bus = connections.settings, connections.db, connections.bus
        self.role, self.name, self.slots = role, name, slots
        self.lease_s = self.settings.workers.lease_s
        self.claims: set[Claim] = set()
        # `dispatch` already limits a tenant's calls and files.
        self.isolation = Isolation(slots if role in ("tools", "files") else max(slots // 4, 1))
        self.out_of_time = False
        self.health = Health(self.db, self.bus, self.lease_s, name)
        self._busy = 0
        self._draining = False
        self._background: list[asyncio.Task[None]] = []

    def begin(self) -> None:
        logger.info("Worker %s is ready, with %d slots", self.name, self.slots)
        self.repeat(self.heartbeat, self.lease_s / 4)
        for check in (self.health.check_postgres, self.health.check_redis):
            self.repeat(check, min(self.lease_s / 2, LOG_TTL_S / 4))

    def drain(self) -> None:
        """Celery takes no more wakeups. Work that outlasts `drain_s` is handed back."""
        if not self._draining:
            self._draining = True
            logger.info("Finishing the work in hand")
            asyncio.get_running_loop().call_later(self.settings.workers.drain_s, self._hand_back)

    async def close(self) -> None:
        await periodic.stop(*self._background)
        await self.isolation.close()
        with suppress(Unavailable):
            await jobs.sign_off(self.db, self.name)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work` until the worker closes."""
        self._background.append(asyncio.create_task(work))

    def repeat(self, action: Callable[[], Awaitable[object]], pause_s: float) -> None:
        self.spawn(periodic.repeat(action, pause_s))

    async def occupy(self, work: Awaitable[None]) -> None:
        self._busy += 1
        try:
            await work
        finally:
            self._busy -= 1

    def isolated(self, job: Mapping[str, Any], work: Awaitable[T]) -> Awaitable[T]:
        """Awaits `work` within the share of the job's tenant and conversation."""
        return self.isolation.share(job["tenant"], job["conversation_id"]).apply_to(work)

    @contextmanager
    def claim(self, subject: str) -> Iterator[Claim]:
        """Renews the claim, from when its `number` is set to the end of the block."""
        claim = Claim(subject)
        if self.out_of_time:
            claim.stop("draining")
        self.claims.add(claim)
        try:
            yield claim
        finally:
            self.claims.discard(claim)

    async def confirm(self, claim: Claim) -> bool:
        """Returns whether the claim is still held.

        Asks Postgres if the lease may have expired, as after a pause of this process.
        """
        if time.monotonic() - claim.asked_at > self.lease_s / 2:
            await self.retry(self.heartbeat)
        return claim.stopped != "lost"

    async def heartbeat(self) -> None:
        held = {claim.number: claim for claim in self.claims if claim.number}
        subjects = {number: claim.subject for number, claim in held.items()}
        for number in await jobs.heartbeat(
            self.db, self.name, self.role, self.slots, self._busy, self.lease_s, subjects
        ):
            held[number].stop("lost")

    async def echo(self, wakeup_id: str) -> None:
        """Answers `errandry doctor`, which then looks for this heartbeat in its own database."""
        with suppress(Unavailable):
            await self.heartbeat()
        self.bus.answer_echo(wakeup_id, self.name)

    async def retry(self, step: Callable[[], Awaitable[T]]) -> T:
        """Repeats a step until Postgres answers. Every step is guarded, so one that did commit is not done twice."""
        while True:
            try:
                return await step()
            except Unavailable:
                if self.out_of_time:
                    raise WorkFailed("database_unavailable") from None
                await asyncio.sleep(0.25)

    def _hand_back(self) -> None:
        self.out_of_time = True
        for claim in self.claims:
            claim.stop("draining")
