"""The checks behind /readyz, /v1/status, the metrics, `errandry status` and `errandry doctor`. They really write."""

import asyncio
import logging
import math
import time
from collections import Counter
from dataclasses import dataclass

import psycopg

from errandry.bus import Bus
from errandry.bus.bus import RedisFailure
from errandry.formats.jsontext import Json
from errandry.runtime.roles import NEEDED_ROLES
from errandry.store.database import Database, Unavailable

COMMIT_S = 8
STORES = ("postgres", "redis")
CAUSES = {
    "postgres_unreachable": "Postgres does not answer. Check that it runs, and check ERRANDRY_DATABASE_URL.",
    "postgres_read_only": "Postgres is read-only. Point ERRANDRY_DATABASE_URL at the primary, or allow writes.",
    "postgres_disk_full": "Postgres's disk is full. Free some space, or enlarge it.",
    "postgres_stalled": "Postgres commits no write. Check its load, and that a synchronous standby is connected.",
    "postgres_refused": "Postgres refuses a write. Let Errandry's user own its database, and run `errandry migrate`.",
    "redis_unreachable": "Redis does not answer. Check that it runs, and check ERRANDRY_REDIS_URL.",
    "redis_read_only": "Redis is a replica. Point ERRANDRY_REDIS_URL at the primary, or at its sentinels.",
    "redis_busy": "Redis takes no write for now. Check that its replicas are connected, and that no script blocks it.",
    "redis_full": "Redis is at its maxmemory. Raise that, or delete other programs' keys.",
    "redis_refused": "Redis refuses the login or Errandry's script. Check ERRANDRY_REDIS_URL, and that user's ACL.",
    "redis_differs": "Live workers do not write to this Redis. Give every role the same ERRANDRY_REDIS_URL.",
}
"""Each fault's cause and cure. Anybody may read them, so they name no address."""

_BY_SQLSTATE = {"25006": "postgres_read_only", "53100": "postgres_disk_full"}
# A restart or a failover ends by itself. Messages are accepted meanwhile, so a load balancer should keep sending them.
_PASSING = ("redis_unreachable", "redis_read_only", "redis_busy")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Fault:
    code: str
    evidence: str
    """For the operator alone: it may name a host, though never a password."""
    stops_traffic: bool = True

    @property
    def store(self) -> str:
        return self.code.partition("_")[0]

    def public(self) -> Json:
        return {"code": self.code, "detail": CAUSES[self.code]}

    def __str__(self) -> str:
        return f"{CAUSES[self.code]} ({self.evidence.rstrip('.')})"


def no_worker(role: str) -> Json:
    return {"code": "no_worker", "detail": f"No {role} worker is alive."}


def _postgres_fault(error: Unavailable) -> Fault:
    return Fault(_BY_SQLSTATE.get(error.sqlstate or "", "postgres_unreachable"), error.reason)


async def check_postgres(db: Database) -> Fault | list[Json]:
    """Returns the live workers if all is well."""
    try:
        async with asyncio.timeout(COMMIT_S):
            workers: list[Json] = await db.call("probe")
    except TimeoutError:
        return Fault("postgres_stalled", f"A write did not commit within {COMMIT_S} s")
    except Unavailable as error:
        return _postgres_fault(error)
    except psycopg.Error as error:
        return Fault("postgres_refused", error.diag.message_primary or type(error).__name__)
    return workers


async def check_redis(bus: Bus, worker: str = "") -> Fault | None:
    try:
        await bus.probe(worker)
    except RedisFailure as failure:
        return _redis_fault(failure)
    return None


async def check_redis_at(url: str) -> Fault | None:
    bus = Bus(url)
    try:
        return await check_redis(bus)
    finally:
        await bus.close()


def _redis_fault(failure: RedisFailure) -> Fault:
    return Fault(failure.code, failure.detail, failure.code not in _PASSING)


class Health:
    """What the latest checks found. Reading it costs nothing, so a flood of probes causes no write.

    Each store has a check of its own, since one that hangs must not hide the other's state.
    """

    def __init__(self, db: Database, bus: Bus, lease_s: float, worker: str = "", *, logs: bool = True) -> None:
        """A `worker` leaves its name in Redis. Any other process looks there for the names of the live workers."""
        self._db, self._bus, self._worker, self._logs = db, bus, worker, logs
        self._grace_s = lease_s + 2
        self._faults: dict[str, Fault | None] = {}
        self._workers: list[Json] = []
        self._missing_since: dict[str, float] = {}

    @property
    def faults(self) -> list[Fault]:
        return [fault for store in STORES if (fault := self._faults.get(store))]

    def faults_after(self, error: Unavailable | None) -> list[Fault]:
        """The faults, given that a statement has just failed so. The next check may not have run yet."""
        return [_postgres_fault(error), *self.faults] if error and not self._faults.get("postgres") else self.faults

    async def check(self) -> None:
        await self.check_postgres()
        await self.check_redis()

    async def check_postgres(self) -> None:
        found = await check_postgres(self._db)
        self._workers = [] if isinstance(found, Fault) else found
        self._record("postgres", found if isinstance(found, Fault) else None)

    async def check_redis(self) -> None:
        fault = await check_redis(self._bus, self._worker)
        if fault:
            self._missing_since = {}
        elif not self._worker:
            fault = await self._compare_with_workers()
        self._record("redis", fault)

    async def _compare_with_workers(self) -> Fault | None:
        """A Redis that was emptied gets a lease's time: by then each worker has written its name again, or has died."""
        roles, now = {worker["id"]: worker["role"] for worker in self._workers}, time.monotonic()
        try:
            missing = await self._bus.unknown_workers(list(roles))
        except RedisFailure as failure:
            return _redis_fault(failure)
        since = now if "redis" in self._faults else -math.inf  # A first check has no time to give.
        self._missing_since = {name: self._missing_since.get(name, since) for name in missing}
        if not (elsewhere := [name for name in missing if now - self._missing_since[name] > self._grace_s]):
            return None
        # One stray worker must not take every gateway out of service.
        left = Counter(roles.values()) - Counter(roles[name] for name in elsewhere)
        has_lost_a_role = any(roles[name] in NEEDED_ROLES and not left[roles[name]] for name in elsewhere)
        return Fault("redis_differs", ", ".join(elsewhere), has_lost_a_role)

    def _record(self, store: str, fault: Fault | None) -> None:
        before, self._faults[store] = self._faults.get(store), fault
        if not self._logs:
            return
        if fault and (not before or before.code != fault.code):
            logger.error("%s", fault)
        elif before and not fault:
            logger.info("%s works again", store.title())
