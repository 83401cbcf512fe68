"""Checks the two stores, the gateway, and each role by a round trip through its queue."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from errandry.bus import Bus
from errandry.client import AsyncClient
from errandry.errors import ErrandryError
from errandry.formats.passwords import without_passwords
from errandry.runtime.roles import ROLES, Role
from errandry.settings import Settings
from errandry.store import Database, jobs, metrics
from errandry.store.schema import REVISIONS, check_schema
from errandry_services.doctor import stored
from errandry_services.doctor.files import Files
from errandry_services.doctor.finding import Finding

_GATEWAY_S = 10


async def check(settings: Settings, files: Files, wait_s: float) -> AsyncIterator[tuple[str, Finding]]:
    async with AsyncExitStack() as connections:
        db = bus = None
        try:
            db = await _postgres(settings, connections)
            yield "postgres", Finding(True, f"It takes writes, and its schema is at revision {REVISIONS[-1]}.")
        except ErrandryError as error:
            yield "postgres", Finding(False, error.detail)
        if db:
            async for found in stored.check(db, settings, files):
                yield found
        try:
            bus = await _redis(settings, connections)
            yield "redis", Finding(True, "It answers.")
        except ErrandryError as error:
            yield "redis", Finding(False, error.detail)
        yield "gateway", await _gateway(settings)
        if db and bus:
            findings = await asyncio.gather(*(_role(db, bus, role, wait_s) for role in ROLES))
            for role, finding in zip(ROLES, findings, strict=True):
                yield f"{role} worker", finding


async def _postgres(settings: Settings, connections: AsyncExitStack) -> Database:
    db = Database(settings.required("database_url"))
    connections.push_async_callback(db.close)
    await check_schema(db)
    if not await jobs.can_commit(db):
        raise ErrandryError("database_unavailable", "It is read-only. Point ERRANDRY_DATABASE_URL at the primary.")
    return db


async def _redis(settings: Settings, connections: AsyncExitStack) -> Bus:
    bus = Bus(settings.required("redis_url"))
    connections.push_async_callback(bus.close)
    if ping_error := await bus.ping_error():
        reason = without_passwords(ping_error, settings.required("redis_url")).rstrip(".")
        raise ErrandryError("redis_unavailable", f"It does not answer: {reason}. Check ERRANDRY_REDIS_URL.")
    return bus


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
    if down := [store for store, up in dict(status.stores).items() if not up]:
        return Finding(False, f"It cannot reach {' or '.join(down)}. Check the store URLs that it was started with.")
    return Finding(True, "It answers, and takes the key.")


async def _role(db: Database, bus: Bus, role: Role, wait_s: float) -> Finding:
    started = time.monotonic()
    name = await bus.echo(role, wait_s)
    took_ms = (time.monotonic() - started) * 1000
    try:
        alive = [worker for worker in await metrics.live_workers(db) if worker["role"] == role]
    except ErrandryError as error:
        return Finding(False, error.detail)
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
