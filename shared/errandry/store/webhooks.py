"""Webhook endpoints and their deliveries."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, newest_first


async def create(
    db: Database, tenant: str, url: str, types: Sequence[str] | None, idempotency: IdempotencyKey | None
) -> Json:
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook_id = await db.change(
        "create_webhook", idempotency, tenant=tenant, url=url, types=tuple(types) if types else None, secret=secret
    )
    statement = "SELECT webhook_view(w) || jsonb_build_object('secret', secret) FROM webhooks w WHERE {}"
    created: Json = await _own(db, statement, tenant, webhook_id)
    return created


async def find(db: Database, tenant: str, paging: Paging) -> Json:
    return await newest_first(db, "webhooks", "webhook_view", {"tenant": tenant}, paging)


async def delete(db: Database, tenant: str, webhook_id: str) -> None:
    """Deletes the endpoint and its pending deliveries. Cleanup deletes the others once they are old."""
    await db.call("delete_webhook", tenant=tenant, webhook=webhook_id)


async def deliveries(db: Database, tenant: str, webhook_id: str, status: str | None, paging: Paging) -> Json:
    await _own(db, "SELECT to_json(true) FROM webhooks WHERE {}", tenant, webhook_id)
    return await newest_first(db, "deliveries", "delivery_view", {"webhook_id": webhook_id, "status": status}, paging)


async def replay(
    db: Database, tenant: str, webhook_id: str, delivery_id: str | None, idempotency: IdempotencyKey | None
) -> Json:
    await _own(db, "SELECT to_json(true) FROM webhooks WHERE {}", tenant, webhook_id)
    replayed: Json = await db.change("replay_deliveries", idempotency, webhook=webhook_id, delivery=delivery_id)
    return replayed


async def take_due(db: Database, each: int, sending: Mapping[str, int], lease_s: float) -> list[Json]:
    taken: list[Json] | None = await db.call("take_deliveries", each=each, sending=dict(sending), lease_s=lease_s)
    return taken or []


async def record(db: Database, delivery_id: str, delivered: bool, result: str) -> None:
    await db.call("record_delivery", delivery=delivery_id, delivered=delivered, result=result)


async def _own(db: Database, statement: str, tenant: str, webhook_id: str) -> Any:
    found = await db.value(statement.format("id = %(id)s AND tenant = %(tenant)s"), id=webhook_id, tenant=tenant)
    if not found:
        raise Refused("webhook_not_found")
    return found
