"""The pool of connections to Redis: to one server, or to whichever the sentinels name as the primary."""

import asyncio
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, SSLConnection, UnixDomainSocketConnection
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import MasterNotFoundError, Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError
from redis.exceptions import ConnectionError as Disconnected

from errandry.runtime import periodic
from errandry.settings.redis_url import RedisAddress

TIMEOUT_S = 2
ASK_SENTINELS_EVERY_S = 0.5

logger = logging.getLogger(__name__)


class PrimaryPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    """redis-py asks the sentinels only as it connects, so it would stay with an old primary that is still up."""

    on_failover: Callable[[], None] | None = None
    _following: asyncio.Task[None] | None = None

    async def get_master_address(self) -> Any:
        self._following = self._following or asyncio.create_task(self._follow())
        known = self.master_address
        try:
            address = await super().get_master_address()  # type: ignore[no-untyped-call]
        except MasterNotFoundError as error:  # Its text has a page about each sentinel, and then what that one said.
            said = "; ".join(dict.fromkeys(re.findall(r"\)> - (.*?)(?:, <redis|$)", str(error))))
            if "AuthenticationError" in said:
                raise AuthenticationError("A sentinel refuses the login. Check the URL's sentinel_password.") from None
            raise MasterNotFoundError(f"No sentinel names a live primary {self.service_name!r}. {said}") from None
        if known and address != known and self.on_failover:
            logger.warning("Redis has failed over to %s:%d", *address)
            self.on_failover()
        return address

    async def aclose(self) -> None:
        if self._following:
            await periodic.stop(self._following)
        await self.sentinel_manager.aclose()
        await super().aclose()

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(ASK_SENTINELS_EVERY_S)
            with suppress(RedisError, OSError):  # While no sentinel answers, the open connections serve on.
                await self.get_master_address()


def make_pool(address: RedisAddress) -> BlockingConnectionPool:
    options: dict[str, Any] = {
        "protocol": 2,
        "max_connections": 16,
        "timeout": TIMEOUT_S,
        "socket_timeout": TIMEOUT_S,
        "socket_connect_timeout": TIMEOUT_S,
        "retry": Retry(NoBackoff(), 1, (Disconnected,)),
        "db": address.db,
        **address.login,
        **address.tls,
        **address.options,
    }
    if address.primary_name:
        sentinels = Sentinel(address.hosts, sentinel_kwargs=address.sentinel_options())
        return PrimaryPool(address.primary_name, sentinels, ssl=bool(address.tls), **options)  # type: ignore[no-untyped-call]
    if address.path:
        return BlockingConnectionPool(connection_class=UnixDomainSocketConnection, path=address.path, **options)
    if address.tls:
        options["connection_class"] = SSLConnection
    [(host, port)] = address.hosts
    return BlockingConnectionPool(host=host, port=port, **options)
