"""Webhooks, for backends that hold no stream."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal

from fastapi import Response
from pydantic import AfterValidator, Field, HttpUrl

from errandry import resources
from errandry.events import EVENT_TYPES, StoredEvent
from errandry.formats.addresses import is_reachable
from errandry.formats.diagnostics import did_you_mean
from errandry.store import Refused, webhooks
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Body, Paged
from errandry_services.gateway.callers import Admin
from errandry_services.gateway.routing import answer

_STORED_TYPES = [name for name, kind in EVENT_TYPES.items() if issubclass(kind, StoredEvent)]

router = routing.router("webhooks")


def _stored_type(name: str) -> str:
    if name not in _STORED_TYPES:
        raise ValueError(f"is not an event that webhooks carry.{did_you_mean(name, _STORED_TYPES)}")
    return name


class NewWebhook(Body):
    url: HttpUrl
    types: list[Annotated[str, AfterValidator(_stored_type)]] | None = Field(
        None, min_length=1, max_length=100, description="Unset: every event but the deltas."
    )


@router.post("/webhooks", status_code=201, response_model=resources.CreatedWebhook)
async def create_webhook(caller: Admin, body: NewWebhook) -> Response:
    """From now on, the tenant's events are posted to `url` at least once, signed per Standard Webhooks."""
    host = (body.url.host or "").strip("[]")
    # This check only gives an early error. The real one runs as each connection is made, after DNS.
    with suppress(ValueError):
        if not is_reachable(str(ip_address(host)), caller.gateway.settings.webhook_networks):
            raise Refused("private_address")
    return answer(
        await webhooks.create(caller.gateway.db, caller.tenant, str(body.url), body.types, caller.idempotency), 201
    )


@router.get("/webhooks", response_model=resources.Page[resources.Webhook])
async def list_webhooks(caller: Admin, paging: Paged) -> Response:
    """Newest first, without their secrets."""
    return answer(await webhooks.find(caller.gateway.db, caller.tenant, paging))


@router.delete("/webhooks/{webhook_id}", status_code=204)
async def delete_webhook(caller: Admin, webhook_id: str) -> Response:
    """Its pending deliveries are not sent."""
    await webhooks.delete(caller.gateway.db, caller.tenant, webhook_id)
    return Response(status_code=204)


@router.get("/webhooks/{webhook_id}/deliveries", response_model=resources.Page[resources.Delivery])
async def list_deliveries(
    caller: Admin, webhook_id: str, paging: Paged, status: Literal["pending", "delivered", "failed"] | None = None
) -> Response:
    """Newest first. They are kept for seven days."""
    return answer(await webhooks.deliveries(caller.gateway.db, caller.tenant, webhook_id, status, paging))


@router.post("/webhooks/{webhook_id}/replay", status_code=202, response_model=resources.Replayed)
async def replay_failed_deliveries(caller: Admin, webhook_id: str) -> Response:
    """Gives every failed delivery another day of tries."""
    return answer(await webhooks.replay(caller.gateway.db, caller.tenant, webhook_id, None, caller.idempotency), 202)


@router.post(
    "/webhooks/{webhook_id}/deliveries/{delivery_id}/replay", status_code=202, response_model=resources.Replayed
)
async def replay_delivery(caller: Admin, webhook_id: str, delivery_id: str) -> Response:
    """Sends it again now, whatever its status, under the same `webhook-id`."""
    return answer(
        await webhooks.replay(caller.gateway.db, caller.tenant, webhook_id, delivery_id, caller.idempotency), 202
    )
