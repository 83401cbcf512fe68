"""Private stores, and fresh databases on them."""

import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import psycopg

from errandry.settings.root import default_cache
from errandry_services.launcher.postgres import Postgres
from errandry_services.launcher.roles import errandry
from errandry_services.launcher.valkey import Valkey

CACHE = Path(os.environ.get("ERRANDRY_CACHE_DIR") or default_cache())


def clean_environment() -> dict[str, str]:
    """This process's environment, less the developer's own Errandry settings and model keys."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ERRANDRY_", "OPENAI_"))}
    return kept | {"ERRANDRY_CACHE_DIR": str(CACHE), "ERRANDRY_CONFIG": os.devnull, "ERRANDRY_LOCAL_EMBEDDINGS": "none"}


def private_postgres(folder: Path, *, pgvector: bool = False) -> Postgres:
    return Postgres(folder / "postgres", folder / "postgres.log", CACHE, pgvector=pgvector)


def private_redis(folder: Path) -> Valkey:
    return Valkey(folder / "redis", folder / "redis.log", CACHE)


def migrate(database_url: str, **variables: str) -> None:
    env = clean_environment() | {"ERRANDRY_DATABASE_URL": database_url} | variables
    done = subprocess.run(errandry("migrate"), env=env, capture_output=True, text=True, timeout=150)
    if done.returncode:
        raise RuntimeError(f"errandry migrate failed:\n{done.stdout}{done.stderr}")


class Databases:
    """Makes databases on one running Postgres, and drops them after use."""

    def __init__(self, postgres: Postgres) -> None:
        self.postgres = postgres

    @contextmanager
    def fresh(self, *, migrated: bool = True) -> Iterator[str]:
        name = self._create(self._template if migrated else "template0")
        try:
            yield self.postgres.url(name)
        finally:
            self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    @cached_property
    def _template(self) -> str:
        name = self._create("template0")
        migrate(self.postgres.url(name))
        return name

    def _create(self, template: str) -> str:
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def _execute(self, statement: str) -> None:
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            connection.execute(statement.encode())


@contextmanager
def databases_with_pgvector(folder: Path) -> Iterator[Databases]:
    """Downloads a Postgres the first time, so a test that uses it is marked slow."""
    with private_postgres(folder, pgvector=True) as postgres:
        yield Databases(postgres)
