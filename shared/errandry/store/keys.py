"""API keys and conversation tokens. Both are random, so a plain SHA-256 is enough to store them by."""

import hashlib
import secrets
from collections.abc import Sequence

from errandry.effects import Json
from errandry.store.database import Database, Once

SCOPES = ("use", "tasks", "admin")
TOKEN_PREFIX = "ert_"


async def create(db: Database, tenant: str, name: str, scopes: Sequence[str]) -> tuple[str, str]:
    """Returns the key's id, and the key, which cannot be read again."""
    key = f"erk_{secrets.token_urlsafe(32)}"
    key_id: str = await db.value(
        """INSERT INTO api_keys (tenant, name, hash, scopes) VALUES (%(tenant)s, %(name)s, %(hash)s, %(scopes)s)
        RETURNING to_json(id)""",
        tenant=tenant,
        name=name,
        hash=digest(key),
        scopes=tuple(scopes),
    )
    return key_id, key


async def every(db: Database) -> list[Json]:
    found: list[Json] | None = await db.value("SELECT json_agg(to_jsonb(k) - 'hash' ORDER BY id) FROM api_keys k")
    return found or []


async def revoke(db: Database, key_id: str) -> bool:
    statement = (
        "UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE id::text = %(id)s RETURNING 'true'::json"
    )
    return bool(await db.value(statement, id=key_id))


async def revoked(db: Database, key_ids: Sequence[str]) -> list[str]:
    found: list[str] | None = await db.value(
        "SELECT json_agg(id) FROM api_keys WHERE id = ANY (%(ids)s::uuid[]) AND revoked_at IS NOT NULL",
        ids=tuple(key_ids),
    )
    return found or []


async def issue_token(
    db: Database, tenant: str, conversation_id: str, key_id: str | None, access: str, ttl_s: float, once: Once | None
) -> Json:
    token = TOKEN_PREFIX + secrets.token_urlsafe(32)
    issued: Json = await db.change(
        "issue_token",
        once,
        tenant=tenant,
        conversation=conversation_id,
        key=key_id,
        token=token,
        access=access,
        ttl_s=ttl_s,
    )
    return issued


async def holder(db: Database, secret: str) -> Json | None:
    """Who a key or token that is in force stands for."""
    if secret.startswith(TOKEN_PREFIX):
        statement = """SELECT json_build_object(
                'tenant', c.tenant, 'name', 'user' || coalesce(':' || c.user_id, ''), 'scopes', ARRAY[t.access],
                'key_id', t.key_id, 'conversation_id', c.id, 'valid_s', extract(epoch FROM t.expires_at - now()))
            FROM tokens t JOIN conversations c ON c.id = t.conversation_id LEFT JOIN api_keys k ON k.id = t.key_id
            WHERE t.hash = %(hash)s AND t.expires_at > now() AND k.revoked_at IS NULL"""
    else:
        statement = """SELECT json_build_object('tenant', tenant, 'name', name, 'scopes', scopes, 'key_id', id)
            FROM api_keys WHERE hash = %(hash)s AND revoked_at IS NULL"""
    found: Json | None = await db.value(statement, hash=digest(secret))
    return found


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
