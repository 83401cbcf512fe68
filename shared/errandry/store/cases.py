"""A tenant's saved cases."""

from collections.abc import Mapping

from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey, Refused


async def add(
    db: Database,
    tenant: str,
    task: str,
    case: Mapping[str, str],
    conversation_id: str | None,
    idempotency: IdempotencyKey | None,
) -> str:
    """Returns its id. `case` has a `name`, a `text` and its `content`."""
    case_id: str = await db.change(
        "add_case", idempotency, tenant=tenant, task=task, conversation=conversation_id, **case
    )
    return case_id


async def update(
    db: Database,
    tenant: str,
    case_id: str,
    base_revision: int,
    case: Mapping[str, str],
    idempotency: IdempotencyKey | None,
) -> None:
    await db.change("update_case", idempotency, tenant=tenant, case=case_id, base_revision=base_revision, **case)


async def read(db: Database, tenant: str, case_id: str) -> Json:
    found: Json | None = await db.value(
        "SELECT case_view(c) FROM cases c WHERE id = %(id)s AND tenant = %(tenant)s", id=case_id, tenant=tenant
    )
    if found is None:
        raise Refused("case_not_found")
    return found


async def of_task(db: Database, tenant: str, task: str) -> list[Json]:
    """Newest first. A task's cases are no larger than two pages."""
    found: list[Json] | None = await db.value(
        "SELECT json_agg(case_view(c) ORDER BY id DESC) FROM cases c WHERE tenant = %(tenant)s AND task = %(task)s",
        tenant=tenant,
        task=task,
    )
    return found or []


async def delete(db: Database, tenant: str, case_id: str) -> None:
    statement = "DELETE FROM cases WHERE id = %(id)s AND tenant = %(tenant)s RETURNING to_json(true)"
    if not await db.value(statement, id=case_id, tenant=tenant):
        raise Refused("case_not_found")


async def folder_file(db: Database, task: str) -> str | None:
    """The name of the task's file, if the tasks folder has it."""
    file: str | None = await db.value(
        "SELECT to_json(file) FROM tasks WHERE tenant = '' AND name = %(name)s", name=task
    )
    return file
