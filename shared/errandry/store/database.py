"""Statements and routines. Each statement commits by itself, so no process holds a lock while it runs Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson
import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.exc import DBAPIError

from errandry.crash_points import crash_point
from errandry.effects import Bell, Json
from errandry.errors import ErrandryError
from errandry.store.pool import Pool

_REFUSAL = "ER000"
_DEADLOCK = "40P01"
_READ_ONLY = "25006"
_PAST_A_LIMIT = "54"
_TIMEOUTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}


class Refused(Exception):
    """A routine turned the change down, and changed nothing."""

    def __init__(self, code: str, retry_after: int | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.retry_after = retry_after


class Unavailable(ErrandryError):
    """Postgres did not answer. The statement may or may not have been committed."""

    def __init__(self, cause: BaseException) -> None:
        reason = str(cause).strip().partition("\n")[0]
        super().__init__("database_unavailable", f"Postgres does not answer: {reason}. Check ERRANDRY_DATABASE_URL.")


@dataclass(frozen=True, slots=True)
class Once:
    """An Idempotency-Key: hashes of where it applies, and of the request that came with it."""

    scope: bytes
    request: bytes


def connection_options(url: str) -> dict[str, Any]:
    """Takes any libpq URL. Statements are never prepared, so PgBouncer's transaction mode works."""
    try:
        given = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
    except psycopg.ProgrammingError:
        detail = "ERRANDRY_DATABASE_URL is not a Postgres URL. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME."
        raise ErrandryError("bad_settings", detail) from None
    return {"prepare_threshold": None, "client_encoding": "UTF8", **_TIMEOUTS, **given}


class Database:
    def __init__(
        self,
        url: str,
        announce: Callable[[Sequence[Json], Sequence[Bell]], None] | None = None,
        *,
        impatient: bool = False,
    ) -> None:
        """`announce` gets the events and bells of each change, once it has committed.

        An `impatient` pool gives up on a frozen server. Workers wait instead: a claim that they gave up on could
        still be granted when the server wakes, and nobody would hold it.
        """
        self._announce = announce
        self._pool = Pool(connection_options(url), impatient)

    async def close(self) -> None:
        await self._pool.close()

    async def value(self, statement: str, /, **parameters: Any) -> Any:
        """Runs a statement that gives one JSON value, or no row. Dicts and lists go as JSON, tuples as arrays."""
        encoded = {name: _encode(value) for name, value in parameters.items()}
        while True:
            try:
                return await self._pool.scalar(statement, encoded)
            except TimeoutError as error:
                raise Unavailable(error) from None
            except DBAPIError as error:
                cause = error.orig
                if not isinstance(cause, psycopg.Error):
                    raise
                if cause.sqlstate == _REFUSAL:
                    hint = cause.diag.message_hint
                    raise Refused(cause.diag.message_primary or "", int(hint) if hint else None) from None
                if cause.sqlstate == _DEADLOCK:
                    continue
                if cause.sqlstate == _READ_ONLY:
                    # After a failover, these connections lead to a standby, and new ones to the primary.
                    await self._pool.close_idle()
                    raise Unavailable(cause) from None
                if (cause.sqlstate or "").startswith(_PAST_A_LIMIT):
                    raise
                if isinstance(cause, psycopg.OperationalError | psycopg.InterfaceError):
                    raise Unavailable(cause) from None
                raise

    async def call(self, routine: str, /, **arguments: Any) -> Any:
        """Calls a routine that has no effects to announce."""
        return await self.value(f"SELECT {_invocation(routine, *arguments)}", **arguments)

    async def change(self, routine: str, once: Once | None = None, /, **arguments: Any) -> Any:
        """Calls a routine, announces its effects and returns its answer: with `once`, the first that it gave."""
        crash_point(f"before {routine}")
        if once:
            key = "%(once_scope)s, %(once_request)s"
            statement = f"SELECT coalesce(recall({key}), remember({key}, {_invocation(routine, *arguments)}))"
            effects = await self.value(statement, once_scope=once.scope, once_request=once.request, **arguments)
        else:
            effects = await self.call(routine, **arguments)
        if effects is None:
            return None
        crash_point(f"after {routine}")
        if self._announce:
            self._announce(effects.get("events") or (), effects.get("bells") or ())
        return effects.get("answer")


@cache
def _invocation(routine: str, *names: str) -> str:
    return f"{routine}({', '.join(f'_{name} => %({name})s' for name in names)})"


def _encode(value: Any) -> Any:
    if isinstance(value, dict | list) or hasattr(value, "__dataclass_fields__"):
        return orjson.dumps(value).decode()
    return list(value) if isinstance(value, tuple) else value
