"""A store that answers but cannot do its work is named everywhere, logged once, and seen to recover."""

import asyncio
import logging
import os
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
import redis

from errandry.bus import Bus
from errandry.store import Database, Unavailable, jobs
from errandry.store.health import Health
from errandry.store.migration import migrate
from errandry_services.launcher.ports import free_port
from tests.support.stores import private_postgres
from tests.support.waiting import eventually, wait_until

ACL = "ACL SETUSER default"


@asynccontextmanager
async def checking(database_url, redis_url):
    db, bus = Database(database_url), Bus(redis_url)

    async def codes():
        await health.check()
        return [fault.code for fault in health.faults]

    health = Health(db, bus, lease_s=60)
    try:
        assert await codes() == []
        yield db, codes
    finally:
        await bus.close()
        await db.close()


@contextmanager
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "none", folder], capture_output=True).returncode:
            pytest.skip("This user may not mount a filesystem")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


async def test_each_fault_of_redis_is_named_and_logged_once(database_url, redis_url, caplog):
    caplog.set_level(logging.INFO)
    cases = [
        ("redis_full", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("redis_busy", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("redis_read_only", f"REPLICAOF 127.0.0.1 {free_port()}", "REPLICAOF NO ONE"),
        ("redis_refused", f"{ACL} resetkeys ~errandry:*", f"{ACL} allkeys"),
        ("redis_refused", f"{ACL} resetchannels", f"{ACL} allchannels"),
        *(("redis_refused", f"{ACL} -{name}", f"{ACL} +@all") for name in ("@scripting", "xadd", "lpush", "exists")),
    ]
    with redis.Redis.from_url(redis_url) as admin:
        async with checking(database_url, redis_url) as (db, codes):
            worker = Bus(redis_url)
            await worker.probe("llm-1")
            await worker.close()
            await jobs.heartbeat(db, "llm-1", "llm", 1, 0, 60, {})
            for code, harm, cure in cases:
                caplog.clear()
                admin.execute_command(*harm.split())
                assert await codes() == await codes() == [code], harm
                admin.execute_command(*cure.split())
                assert await codes() == await codes() == []
                assert [record.levelname for record in caplog.records] == ["ERROR", "INFO"]


async def test_a_full_disk_and_a_read_only_postgres_are_named(redis_url):
    with small_disk() as disk, private_postgres(disk) as postgres:
        await asyncio.to_thread(migrate, postgres.url())
        async with checking(postgres.url(), redis_url) as (db, codes):
            with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
                while filler.write(bytes(1 << 20)):
                    pass
            assert os.statvfs(disk).f_bavail == 0
            with pytest.raises(Unavailable, match="No space left"):
                await jobs.heartbeat(db, "llm-1", "llm", 1, 0, 60, {})
            assert await codes() == ["postgres_disk_full"]
            (disk / "filler").unlink()
            assert await codes() == []

            with psycopg.connect(postgres.url(), autocommit=True) as admin:
                for setting, found in (
                    ("temp_file_limit = 0", []),
                    ("default_transaction_read_only = on", ["postgres_read_only"]),
                ):
                    admin.execute(f"ALTER DATABASE postgres SET {setting}")
                    await db.close()
                    assert await codes() == found


async def test_a_postgres_that_waits_for_a_missing_standby_is_named(redis_url, tmp_path_factory, monkeypatch):
    with private_postgres(tmp_path_factory.mktemp("primary")) as postgres:
        await asyncio.to_thread(migrate, postgres.url())
        async with checking(postgres.url(), redis_url) as (_, codes):
            monkeypatch.setattr("errandry.store.health.COMMIT_S", 1)
            with psycopg.connect(postgres.url(), autocommit=True) as admin:
                admin.execute("ALTER SYSTEM SET synchronous_standby_names = 'gone'")
                admin.execute("SELECT pg_reload_conf()")
            assert await eventually(codes) == ["postgres_stalled"]


async def test_a_worker_on_another_redis_stops_traffic_only_if_it_is_its_roles_last(database_url, redis_url):
    db, bus = Database(database_url), Bus(redis_url)

    async def first_check():
        await (health := Health(db, bus, lease_s=60)).check()
        return [(fault.code, fault.evidence, fault.stops_traffic) for fault in health.faults]

    await (running := Health(db, bus, lease_s=1)).check()
    for name in ("llm-1", "llm-2"):
        await jobs.heartbeat(db, name, "llm", 1, 0, 60, {})
    await running.check()
    assert running.faults == []  # As after a restart of Redis, the workers get time to write their names.
    assert await first_check() == [("redis_differs", "llm-1, llm-2", True)]
    await bus.probe("llm-1")
    assert await first_check() == [("redis_differs", "llm-2", False)]

    async def noticed():
        await running.check_redis()
        return running.faults

    assert [fault.evidence for fault in await eventually(noticed)] == ["llm-2"]
    await bus.close()
    await db.close()


def test_a_gateway_on_another_redis_says_so_everywhere(stack, redis_url):
    with stack.extra_gateway(ERRANDRY_REDIS_URL=redis_url) as url, redis.Redis.from_url(redis_url) as admin:
        gateway = stack.processes["gateway"][-1]
        with httpx.Client(base_url=url, trust_env=False) as anybody:
            for code, harm in (("redis_differs", "PING"), ("redis_full", "CONFIG SET maxmemory 1")):
                admin.execute_command(*harm.split())
                wait_until(lambda code=code: code in anybody.get("/readyz").text)
                probed = anybody.get("/readyz")
                assert (probed.status_code, probed.json()["code"]) == (503, "redis_unavailable")
                assert "127.0.0.1" not in probed.text and "@" not in probed.text
                status = stack.http.get(f"{url}/v1/status").json()
                assert (status["ready"], status["stores"]["redis"]) == (False, False)
                assert status["faults"] == probed.json()["faults"]
                scraped = stack.http.get(f"{url}/metrics").text
                assert f'errandry_store_fault{{code="{code}"}} 1.0' in scraped
                assert 'errandry_store_up{store="redis"} 0.0' in scraped
                assert gateway.output.count(probed.json()["detail"]) == 1

            before = admin.info("errorstats")["errorstat_OOM"]["count"]
            assert {anybody.get("/readyz").status_code for _ in range(200)} == {503}
            assert admin.info("errorstats")["errorstat_OOM"]["count"] - before < 50
        assert urlsplit(redis_url).password not in gateway.output
