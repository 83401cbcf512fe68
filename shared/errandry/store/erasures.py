"""Deleting conversations, and the records that are kept of them."""

from dataclasses import dataclass
from typing import Literal

from errandry.formats.jsontext import Json
from errandry.store.database import Database
from errandry.store.pages import Days, Paging, newest_first


@dataclass(frozen=True, slots=True)
class Erasure:
    """A request to delete, and any key that made it. It has an `id` once it has deleted something."""

    cause: Literal["user", "conversation", "retention"]
    key_id: str | None
    key_name: str | None
    id: str | None = None


async def delete_conversation(db: Database, tenant: str, conversation_id: str, erasure: Erasure) -> Json:
    """Returns `erasure_id`, and the ids of the turns that were `running`."""
    deleted: Json = await db.change("delete_conversation", tenant=tenant, conversation=conversation_id, erasure=erasure)
    return deleted


async def delete_user_schedules(db: Database, tenant: str, user_id: str, erasure: Erasure) -> str | None:
    """Deletes those that open conversations for this user. Returns the id of the record, if there were any."""
    record: str | None = await db.call("delete_user_schedules", tenant=tenant, user=user_id, erasure=erasure)
    return record


async def find(db: Database, tenant: str, filters: Json, paging: Paging, days: Days) -> Json:
    return await newest_first(db, "erasures", "erasure_view", {"tenant": tenant, **filters}, paging, days)


async def find_approvals(db: Database, tenant: str, filters: Json, paging: Paging, days: Days) -> Json:
    filters = {"tenant": tenant, **filters}
    return await newest_first(db, "erased_approvals", "erased_approval_view", filters, paging, days)
