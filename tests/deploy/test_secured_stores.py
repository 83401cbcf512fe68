"""Stores that take nothing but TLS and a password, and PgBouncer in transaction mode."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import psycopg
import pytest

from errandry.bus import Bus
from errandry.settings import Settings
from errandry.store import Database, Unavailable
from errandry.store.health import check_redis
from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port, listening
from errandry_workers.app import make_app
from tests.support.certificates import self_signed
from tests.support.flower import flower_client
from tests.support.pgbouncer import running_pgbouncer
from tests.support.scripts import proposal
from tests.support.stores import migrate, private_postgres, private_redis
from tests.support.tool_turns import ToolConversation
from tests.support.traffic import Traffic, echo
from tests.support.waiting import wait_until

PASSWORD = "p@ss:w/rd%41?#&"
LOGIN = f"app:{quote(PASSWORD, safe='')}"


@contextmanager
def serving(name, command, port, folder):
    server = Child(name, command, {"PATH": os.defpath}, folder / f"{name}.log", options={"cwd": folder})
    try:
        server.start()
        server.await_ready(lambda: listening(port))
        yield
    finally:
        server.kill()


@pytest.fixture(scope="module")
def keys():
    """A certificate for 127.0.0.1 alone, and one that has nothing to do with it, where `nobody` can read them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for owner in ("server", "stranger"):
            self_signed(folder, owner)
        for path in (folder, *folder.iterdir()) if os.geteuid() == 0 else ():
            shutil.chown(path, "nobody")
        yield folder


@pytest.fixture(scope="module")
def stores(keys):
    with private_postgres(keys) as postgres, psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        for database in ("direct", "pooled"):
            admin.execute(f"CREATE DATABASE {database} OWNER app")
        for setting in ("ssl = on", f"ssl_cert_file = '{keys}/server.crt'", f"ssl_key_file = '{keys}/server.key'"):
            admin.execute(f"ALTER SYSTEM SET {setting}")
        next(keys.rglob("pg_hba.conf")).write_text("hostssl all app 127.0.0.1/32 scram-sha-256\n")
        postgres.child.stop()
        postgres.start()
        ports = SimpleNamespace(postgres=postgres.port, redis=free_port())
        redis = [private_redis(keys).binary, "--bind", "127.0.0.1", "--port", "0", "--tls-port", str(ports.redis)]
        redis += ["--tls-cert-file", "server.crt", "--tls-key-file", "server.key", "--tls-auth-clients", "no"]
        redis += ["--user", "default", "off", "--user", "app", "on", f">{PASSWORD}", "~*", "&*", "+@all"]
        with serving("redis", redis, ports.redis, keys):
            yield ports


@pytest.fixture
def pgbouncer(stores, keys):
    """Two server connections for all processes."""
    tls = {"client_tls_cert_file": keys / "server.crt", "client_tls_key_file": keys / "server.key"}
    tls |= {"client_tls_sslmode": "require", "server_tls_sslmode": "require"}
    with running_pgbouncer(
        keys / "pgbouncer.log", stores.postgres, "app", PASSWORD, default_pool_size=2, **tls
    ) as server:
        yield server.port


def urls(stores, certificate, database="direct", port=None, host="127.0.0.1"):
    postgres = f"postgresql://{LOGIN}@{host}:{port or stores.postgres}/{database}"
    return {
        "ERRANDRY_DATABASE_URL": f"{postgres}?sslmode=verify-full&sslrootcert={certificate}",
        "ERRANDRY_REDIS_URL": f"rediss://{LOGIN}@{host}:{stores.redis}/3?ssl_ca_certs={certificate}",
    }


@pytest.mark.parametrize("database", ["pooled", pytest.param("direct", marks=pytest.mark.slow)])
def test_every_role_works_over_tls(request, new_stack, stores, keys, recorder, database):
    port = request.getfixturevalue("pgbouncer") if database == "pooled" else None
    env = urls(stores, keys / "server.crt", database, port)
    migrate(env["ERRANDRY_DATABASE_URL"])
    with new_stack(env=env, roles={"flower": 1}) as stack, flower_client(stack) as flower:
        stack.database_url = env["ERRANDRY_DATABASE_URL"]
        traffic = Traffic([stack.url], stack.key, stack.add_task(), users=8)
        stack.model.on(traffic.word, echo(0.05))
        with traffic:
            traffic.wait_for_more(40)
        traffic.check(stack.database_url)
        tool = stack.add_tool(url=recorder.url)
        assert ToolConversation(stack, [tool]).run(proposal(tool))["status"] == "succeeded"
        assert 'errandry_approvals_total{status="succeeded"} 1.0' in stack.http.get("/metrics").text
        wait_until(lambda: flower.get("/api/tasks?taskname=tools").json())
        assert len(flower.get("/api/queues/length").raise_for_status().json()["active_queues"]) == 5
        shown = flower.get("/broker").text + flower.get("/api/workers").text + stack.logs(10_000)
        assert PASSWORD not in shown and LOGIN not in shown


@pytest.mark.parametrize(("certificate", "host"), [("stranger", "127.0.0.1"), ("server", "localhost")])
async def test_a_certificate_that_does_not_fit_is_refused(stores, keys, certificate, host):
    database_url, redis_url = urls(stores, keys / f"{certificate}.crt", host=host).values()
    db, bus = Database(database_url), Bus(redis_url)
    with pytest.raises(Unavailable, match="certificate"):
        await db.value("SELECT to_json(true)")
    assert "certificate" in (await check_redis(bus)).evidence
    with make_app(Settings(redis_url=redis_url)).connection() as celery, pytest.raises(Exception, match="certificate"):
        celery.channel()
    await bus.close()
    await db.close()


async def test_statements_are_read_committed_behind_pgbouncer_whatever_the_default(stores, keys, pgbouncer):
    direct, pooled = (urls(stores, keys / "server.crt", "pooled", port) for port in (None, pgbouncer))
    db = Database(pooled["ERRANDRY_DATABASE_URL"])
    with psycopg.connect(direct["ERRANDRY_DATABASE_URL"], autocommit=True) as owner:
        owner.execute("ALTER DATABASE pooled SET default_transaction_isolation = serializable")
        try:
            levels = "current_setting('default_transaction_isolation'), current_setting('transaction_isolation')"
            with pytest.raises(psycopg.DataError):
                await db.value("SELECT to_json(1 / 0)")
            assert await db.value(f"SELECT json_build_array({levels})") == ["serializable", "read committed"]
        finally:
            owner.execute("ALTER DATABASE pooled RESET default_transaction_isolation")
            await db.close()
