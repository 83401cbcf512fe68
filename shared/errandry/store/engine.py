"""SQLAlchemy's engine, and one connection from it. Errors are psycopg's, whose classes name each SQLSTATE."""

import select
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self, cast

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import NullPool
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from errandry.formats import jsontext


def make_engine(options: dict[str, Any]) -> AsyncEngine:
    return create_async_engine(
        "postgresql+psycopg://",
        connect_args=options,
        isolation_level="AUTOCOMMIT",
        poolclass=NullPool,
        pool_reset_on_return=None,
        skip_autocommit_rollback=True,
        hide_parameters=True,
        json_deserializer=jsontext.loads,
        use_native_hstore=False,
    )


@dataclass(frozen=True, slots=True, eq=False)
class Connection:
    _connection: AsyncConnection
    driver: psycopg.AsyncConnection

    @classmethod
    async def open(cls, engine: AsyncEngine) -> Self:
        with _driver_errors():
            connection = await engine.connect()
            return cls(
                connection, cast(psycopg.AsyncConnection, (await connection.get_raw_connection()).driver_connection)
            )

    @property
    def is_idle(self) -> bool:
        return self.driver.pgconn.transaction_status == TransactionStatus.IDLE

    @property
    def is_open(self) -> bool:
        """An idle connection has nothing to read unless it was closed. Unlike a ping, this costs no round trip."""
        poller = select.poll()
        poller.register(self.driver.fileno(), select.POLLIN)
        return not poller.poll(0)

    async def first(self, statement: str, parameters: dict[str, Any]) -> Any:
        """The first value of the first row, or None."""
        with _driver_errors():
            return (await self._connection.exec_driver_sql(statement, parameters)).scalar()

    async def close(self) -> None:
        with suppress(DBAPIError):
            await self._connection.close()


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise error.orig or error from None
