"""Checks the two stores, the gateway, and each role by a round trip through its queue."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from errandry.bus import Bus
from errandry.client import AsyncClient
from errandry.errors import ErrandryError
from errandry.runtime.roles import ROLES, Role
from errandry.settings import Settings
from errandry.store import Database
from errandry.store.health import Fault, Health, check_postgres, check_redis
from errandry.store.schema import check_schema
from errandry_services.doctor import stored
from errandry_services.doctor.files import Files
from errandry_services.doctor.finding import Finding

_GATEWAY_S = 10


async def check(settings: Settings, files: Files, wait_s: float) -> AsyncIterator[tuple[str, Finding]]:
    async with AsyncExitStack() as connections:
        db = bus = None
        try:
            db = await _postgres(settings, connections)
        except ErrandryError as error:
            yield "postgres", Finding(False, error.detail)
        try:
            bus = Bus(settings.required("redis_url"))
            connections.push_async_callback(bus.close)
        except ErrandryError as error:
            yield "redis", Finding(False, error.detail)
        faults = await _faults(settings, db, bus)
        if db:
            yield "postgres", _finding(faults.get("postgres"), "It takes writes, and its schema fits.")
            async for found in stored.check(db, settings, files):
                yield found
        if bus:
            yield "redis", _finding(faults.get("redis"), "It runs Errandry's script.")
        yield "gateway", await _gateway(settings)
        if db and bus and all(fault.code == "redis_differs" for fault in faults.values()):
            findings = await asyncio.gather(*(_role(db, bus, role, wait_s) for role in ROLES))
            for role, finding in zip(ROLES, findings, strict=True):
                yield f"{role} worker", finding


async def _postgres(settings: Settings, connections: AsyncExitStack) -> Database:
    db = Database(settings.required("database_url"))
    connections.push_async_callback(db.close)
    await check_schema(db)
    return db


async def _faults(settings: Settings, db: Database | None, bus: Bus | None) -> dict[str, Fault]:
    """By store. The workers' Redis can be compared with this one only if both stores are at hand."""
    if db and bus:
        health = Health(db, bus, settings.workers.lease_s, logs=False)
        await health.check()
        return {fault.store: fault for fault in health.faults}
    found = await check_postgres(db) if db else await check_redis(bus) if bus else None
    return {found.store: found} if isinstance(found, Fault) else {}


def _finding(fault: Fault | None, if_well: str) -> Finding:
    return Finding(False, str(fault)) if fault else Finding(True, if_well)


async def _gateway(settings: Settings) -> Finding:
    if not settings.url or not settings.api_key:
        return Finding(True, "Not checked. Set ERRANDRY_URL and ERRANDRY_API_KEY to have it checked.")
    try:
        async with (
            asyncio.timeout(_GATEWAY_S),
            AsyncClient(settings.url, settings.api_key.get_secret_value(), retry_s=0) as client,
        ):
            status = await client.status()
    except TimeoutError:
        return Finding(False, f"It did not answer within {_GATEWAY_S} s. Check ERRANDRY_URL, and the gateway's log.")
    except ErrandryError as error:
        return Finding(False, error.detail)
    if causes := [fault.detail for fault in status.faults if fault.code != "no_worker"]:
        return Finding(False, " ".join(["On its host:", *causes]))
    return Finding(True, "It answers, and takes the key.")


async def _role(db: Database, bus: Bus, role: Role, wait_s: float) -> Finding:
    started = time.monotonic()
    name = await bus.echo(role, wait_s)
    took_ms = (time.monotonic() - started) * 1000
    if isinstance(workers := await check_postgres(db), Fault):
        return Finding(False, str(workers))
    alive = [worker for worker in workers if worker["role"] == role]
    if name in [worker["id"] for worker in alive]:
        return Finding(True, f"{name} answered through its queue in {took_ms:.0f} ms; {len(alive)} alive.")
    if name:
        fix = "Give it this ERRANDRY_DATABASE_URL, or give each deployment a Redis of its own."
        return Finding(False, f"{name} answered, but has no heartbeat in this database. {fix}")
    if not alive:
        return Finding(False, f"None is alive. Start one with `errandry worker {role}`.")
    if all(worker["busy"] >= worker["slots"] for worker in alive):
        return Finding(False, f"None answered within {wait_s:g} s, as every slot is busy. Add workers or --slots.")
    fix = "Check that they have this ERRANDRY_REDIS_URL, and read their logs."
    return Finding(False, f"{len(alive)} alive, but none answered through its queue within {wait_s:g} s. {fix}")
