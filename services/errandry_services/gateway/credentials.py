"""Looks up the principal of a key or a token."""

import hmac
import math
import time
from dataclasses import dataclass, field

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store import Database, Refused, keys
from errandry.store.tenants import DEFAULT_TENANT

_CACHE_S = 2
_CACHE_SIZE = 10_000
_OPERATOR = "default"


@dataclass(frozen=True, slots=True)
class Principal:
    """A token has a `conversation_id`, the one scope `read` or `use`, and the id and name of the key that issued it.

    The operator's key has no id. `expires_at` is on the monotonic clock.
    """

    tenant: str
    name: str
    scopes: frozenset[str]
    secret: str = field(repr=False)
    key_id: str | None = None
    conversation_id: str | None = None
    expires_at: float = math.inf
    key_name: str = _OPERATOR

    @property
    def is_token(self) -> bool:
        return self.conversation_id is not None

    @property
    def is_operator(self) -> bool:
        """Whether it is the key in the settings. An `admin` key of the default tenant may be a customer's."""
        return self.key_id is None and not self.is_token

    @property
    def credential(self) -> str:
        """The name under which this principal's decisions and results are recorded."""
        return "token" if self.is_token else f"key:{self.name}"


class Credentials:
    def __init__(self, settings: Settings, db: Database) -> None:
        self._db = db
        self._operator = Principal(DEFAULT_TENANT, _OPERATOR, frozenset(keys.SCOPES), _operator_key(settings))
        self._operator_digest = keys.digest(self._operator.secret)
        self._known: dict[bytes, tuple[Principal, float]] = {}

    async def principal(self, secret: str) -> Principal:
        digest, now = keys.digest(secret), time.monotonic()
        if secret and hmac.compare_digest(digest, self._operator_digest):
            return self._operator
        if (known := self._known.get(digest)) and now < known[1]:
            return known[0]
        row = await keys.principal(self._db, secret, self._operator.secret) if secret else None
        if row is None:
            raise Refused("unauthorized")
        scopes = frozenset(keys.SCOPES if "admin" in row["scopes"] else row["scopes"])
        expires_at = now + row.get("valid_s", math.inf)
        principal = Principal(
            row["tenant"],
            row["name"],
            scopes,
            secret,
            row["key_id"],
            row.get("conversation_id"),
            expires_at,
            row["key_name"] or _OPERATOR,
        )
        if len(self._known) >= _CACHE_SIZE:
            self._known.clear()
        self._known[digest] = principal, min(now + _CACHE_S, expires_at)
        return principal


def _operator_key(settings: Settings) -> str:
    """A key that was read from a file often ends in a line break, which no header can carry."""
    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    if not (key.isascii() and key.isprintable()):
        raise ErrandryError("bad_settings", "No request can carry this ERRANDRY_API_KEY. Use printable ASCII.")
    return key
