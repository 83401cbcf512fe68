"""Statements and routines. Each statement commits by itself, so no process holds a lock while it runs Python."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DeadlockDetected, IdleInTransactionSessionTimeout, LockNotAvailable, ReadOnlySqlTransaction

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.runtime.crash_points import crash_point
from errandry.store.pool import Pool

if TYPE_CHECKING:
    from errandry.bus import Bus

_REFUSAL = "ER000"
_LIMIT_EXCEEDED = "54"
_LOCKED_PAUSE_S = 0.05
_SUBJECTS = ("conversation", "turn", "approval", "subject")
_TIMEOUTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}


class Refused(Exception):
    """A routine refused the change, and changed nothing."""

    def __init__(self, code: str, retry_after: int | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.retry_after = retry_after


class Unavailable(ErrandryError):
    """Postgres did not answer. The statement may or may not have been committed."""

    def __init__(self, cause: BaseException) -> None:
        self.reason = reason = str(cause).strip().partition("\n")[0]
        self.sqlstate = cause.sqlstate if isinstance(cause, psycopg.Error) else None
        super().__init__("database_unavailable", f"Postgres does not answer: {reason}. Check ERRANDRY_DATABASE_URL.")


@dataclass(frozen=True, slots=True)
class IdempotencyKey:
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
    if "," in str(given.get("host") or given.get("hostaddr")):  # Of several servers, only the primary will do.
        given.setdefault("target_session_attrs", "read-write")
    return {"prepare_threshold": None, "client_encoding": "UTF8", **_TIMEOUTS, **given}


class Database:
    def __init__(self, url: str, bus: "Bus | None" = None, *, fail_fast: bool = False) -> None:
        """Each change publishes its events and wakeups on `bus`, once it has committed.

        With `fail_fast`, statements give up on a frozen server. Workers wait instead: an abandoned claim request
        could still be granted when the server resumes, and no worker would hold that claim.
        """
        self._bus = bus
        self._pool = Pool(connection_options(url), fail_fast)
        self._locked_out: WeakValueDictionary[tuple[str | None, ...], asyncio.Lock] = WeakValueDictionary()

    async def close(self) -> None:
        await self._pool.close()

    async def value(self, statement: str, /, **parameters: Any) -> Any:
        """Runs a statement that returns one JSON value, or no row. Sends dicts and lists as JSON, tuples as arrays."""
        encoded = {name: _encode(value) for name, value in parameters.items()}
        try:
            return await self._run(statement, encoded)
        except LockNotAvailable:
            tenant = parameters.get("tenant")
            subject = next(filter(None, map(parameters.get, _SUBJECTS)), "")
        # A routine waits only briefly for a conversation's row. A tenant's statements that gave up try again one at a
        # time, so that they cannot fill the pool. Each subject has one place in that line, and so holds up no other.
        async with self._locked_out.setdefault((tenant, subject), asyncio.Lock()):
            while True:
                with suppress(LockNotAvailable):
                    async with self._locked_out.setdefault((tenant,), asyncio.Lock()):
                        return await self._run(statement, encoded)
                await asyncio.sleep(_LOCKED_PAUSE_S)

    async def _run(self, statement: str, parameters: dict[str, Any]) -> Any:
        is_retry = False
        while True:
            try:
                return await self._pool.scalar(statement, parameters)
            except DeadlockDetected:
                continue
            except psycopg.errors.InternalError_:  # A migration may have replaced a routine in mid-statement.
                if is_retry:
                    raise
                is_retry = True
            except (TimeoutError, ReadOnlySqlTransaction, IdleInTransactionSessionTimeout) as error:
                raise Unavailable(error) from None
            except psycopg.Error as error:
                if error.sqlstate == _REFUSAL:
                    hint = error.diag.message_hint
                    raise Refused(error.diag.message_primary or "", int(hint) if hint else None) from None
                if isinstance(error, LockNotAvailable) or (error.sqlstate or "").startswith(_LIMIT_EXCEEDED):
                    raise
                if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
                    raise Unavailable(error) from None
                raise

    async def call(self, routine: str, /, **arguments: Any) -> Any:
        """Calls a routine that has no events or wakeups to publish."""
        return await self.value(f"SELECT {_invocation(routine, *arguments)}", **arguments)

    async def change(self, routine: str, idempotency: IdempotencyKey | None = None, /, **arguments: Any) -> Any:
        """Calls a routine, publishes its events and wakeups, and returns its answer.

        A repeat with the same idempotency key returns the first call's answer.
        """
        crash_point(f"before {routine}")
        if idempotency:
            key = "%(key_scope)s, %(key_request)s"
            statement = (
                f"SELECT coalesce(find_stored_answer({key}), store_answer({key}, {_invocation(routine, *arguments)}))"
            )
            effects = await self.value(
                statement, key_scope=idempotency.scope, key_request=idempotency.request, **arguments
            )
        else:
            effects = await self.call(routine, **arguments)
        if effects is None:
            return None
        crash_point(f"after {routine}")
        if self._bus:
            self._bus.publish(effects.get("events") or (), effects.get("wakeups") or ())
        return effects.get("answer")


@cache
def _invocation(routine: str, *names: str) -> str:
    return f"{routine}({', '.join(f'_{name} => %({name})s' for name in names)})"


def _encode(value: Any) -> Any:
    if isinstance(value, dict | list) or hasattr(value, "__dataclass_fields__"):
        return jsontext.dumps(value).decode()
    return list(value) if isinstance(value, tuple) else value
