import shutil
import stat
import tempfile
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from errandry_services.launcher import programs
from errandry_services.launcher.postgres import INSTALLED_MAJOR, Postgres
from errandry_services.launcher.valkey import Valkey
from tests.support.stores import CACHE, private_postgres


def ask(url, statement):
    with psycopg.connect(url) as connection:
        return connection.execute(statement).fetchone()


def test_postgres_is_durable_and_speaks_utf8(tmp_path):
    settings = "current_setting('fsync'), current_setting('synchronous_commit'), current_setting('server_encoding')"
    with private_postgres(tmp_path) as postgres:
        assert ask(postgres.url(), f"SELECT {settings}, lower('ÉTÉ')") == ("on", "on", "UTF8", "été")


def test_postgres_admits_no_other_local_user(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(host="127.0.0.1", port=postgres.port, user="errandry", password="guess", dbname="postgres")
    assert ask(postgres.url(), "SELECT current_setting('listen_addresses')") == ("127.0.0.1",)
    assert psutil.Process(postgres.child.pid).uids().effective != 0


def test_redis_admits_no_other_local_user(redis_url):
    with redis.Redis.from_url(redis_url) as owner:
        assert owner.config_get("bind") == {"bind": "127.0.0.1"}
        port = owner.connection_pool.connection_kwargs["port"]
    with pytest.raises(redis.AuthenticationError), redis.Redis("127.0.0.1", port, retry=None) as stranger:
        stranger.ping()


@pytest.fixture
def empty_cache():
    """Outside pytest's private folders, since under root it is `nobody` who runs Postgres."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    yield folder / "cache"
    shutil.rmtree(folder)


@pytest.mark.slow
def test_the_stores_are_installed_from_conda_forge_and_a_home_keeps_its_major_version(tmp_path, empty_cache):
    log = tmp_path / "log"
    with Valkey(tmp_path / "valkey", log, empty_cache, use_machine=False) as valkey:
        assert valkey.binary.is_relative_to(empty_cache)
        assert redis.Redis.from_url(valkey.url).ping()
    with Postgres(tmp_path / "postgres", log, empty_cache, use_machine=False) as postgres:
        assert postgres.binaries.is_relative_to(empty_cache)
        with psycopg.connect(postgres.url()) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7 AS number")

    # Now the machine's own Postgres is allowed, but may be used only if it is of the version that made the data.
    with Postgres(tmp_path / "postgres", log, empty_cache) as postgres:
        version = "current_setting('server_version_num')::int / 10000"
        assert ask(postgres.url(), f"SELECT number, {version} FROM kept") == (7, INSTALLED_MAJOR)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


@pytest.mark.slow
@pytest.mark.parametrize("is_new", [True, False])
def test_a_home_gets_pgvector_and_keeps_it(tmp_path, is_new):
    if not is_new:
        with Postgres(tmp_path / "postgres", tmp_path / "log", CACHE, pgvector=False):
            pass
    with Postgres(tmp_path / "postgres", tmp_path / "log", CACHE) as first, psycopg.connect(first.url()) as connection:
        connection.execute("CREATE EXTENSION vector")
    with Postgres(tmp_path / "postgres", tmp_path / "log", CACHE) as second:
        assert ask(second.url(), "SELECT vector_dims('[1, 2]'::vector)") == (2,)


def test_a_home_that_could_not_get_pgvector_starts_without_it_and_tries_again(
    tmp_path, empty_cache, postgres, monkeypatch, capsys
):
    downloads = []
    monkeypatch.setattr(programs, "fetch", lambda *arguments: downloads.append(arguments))
    monkeypatch.setenv("PATH", str(postgres.binaries))
    for _ in range(2):
        with Postgres(tmp_path / "postgres", tmp_path / "log", empty_cache) as opened:
            assert opened.binaries == postgres.binaries.resolve()
    assert len(downloads) == capsys.readouterr().err.count("Could not install Postgres with pgvector") == 2
