"""Who a key or a token stands for."""

import hmac
import math
import time
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Database, Refused, keys
from errandry.store.tenants import DEFAULT_TENANT

_CACHE_S = 2
_CACHE_SIZE = 10_000


@dataclass(frozen=True, slots=True)
class Holder:
    """A token has a `conversation_id`, and the one scope `read` or `use`. `expires_at` is on the monotonic clock."""

    tenant: str
    name: str
    scopes: frozenset[str]
    key_id: str | None = None
    conversation_id: str | None = None
    expires_at: float = math.inf


_OPERATOR = Holder(DEFAULT_TENANT, "default", frozenset(keys.SCOPES))


class Credentials:
    def __init__(self, settings: Settings, db: Database) -> None:
        self._db = db
        self._operator = _operator_digest(settings)
        self._known: dict[bytes, tuple[Holder, float]] = {}

    async def holder(self, secret: str) -> Holder:
        digest, now = keys.digest(secret), time.monotonic()
        if self._operator and hmac.compare_digest(digest, self._operator):
            return _OPERATOR
        if (known := self._known.get(digest)) and now < known[1]:
            return known[0]
        row = await keys.holder(self._db, secret) if secret else None
        if row is None:
            raise Refused("unauthorized")
        scopes = frozenset(keys.SCOPES if "admin" in row["scopes"] else row["scopes"])
        expires_at = now + row.get("valid_s", math.inf)
        holder = Holder(row["tenant"], row["name"], scopes, row["key_id"], row.get("conversation_id"), expires_at)
        if len(self._known) >= _CACHE_SIZE:
            self._known.clear()
        self._known[digest] = holder, min(now + _CACHE_S, expires_at)
        return holder


def _operator_digest(settings: Settings) -> bytes | None:
    """A key that was read from a file often ends in a line break, which no header can carry."""
    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    if not (key.isascii() and key.isprintable()):
        raise ErrandryError("bad_settings", "No request can carry this ERRANDRY_API_KEY. Use printable ASCII.")
    return keys.digest(key) if key else None
