"""Webhooks and their deliveries."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from errandry.resources.base import Resource, known


class Webhook(Resource):
    id: str
    url: str
    types: list[str] | None = Field(description="The event types that it gets. Null: all but the deltas.")
    created_at: datetime


class CreatedWebhook(Webhook):
    secret: str = Field(description="Verifies signatures, per Standard Webhooks. It is shown only here.")


class Delivery(Resource):
    id: str = Field(description="Also the `webhook-id` header, the same on every try.")
    conversation_id: str
    sequence: int
    type: str
    status: Annotated[str, known("pending", "delivered", "failed")]
    tries: int
    last_result: str | None
    next_try_at: datetime | None
    created_at: datetime


class Replayed(Resource):
    replayed: int = Field(description="How many deliveries will be sent again.")
