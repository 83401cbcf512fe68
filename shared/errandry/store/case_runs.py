"""Runs of cases, for the gateway and the llm worker. A write under a claim that has been lost changes nothing."""

from collections.abc import Sequence

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, newest_first, page


async def start(
    db: Database,
    tenant: str,
    task: str,
    version: Json,
    own_task: bool,
    folder_cases: list[Json],
    names: Sequence[str] | None,
    idempotency: IdempotencyKey | None,
) -> str:
    """Returns its id. `version` is `{version}`, or an unpublished task's whole row."""
    run_id: str = await db.change(
        "start_case_run",
        idempotency,
        tenant=tenant,
        task=task,
        version=version,
        own_task=own_task,
        folder_cases=folder_cases,
        names=tuple(names) if names else None,
    )
    return run_id


async def cancel(db: Database, tenant: str, run_id: str, idempotency: IdempotencyKey | None) -> None:
    await db.change("cancel_case_run", idempotency, tenant=tenant, run=run_id)


async def read(db: Database, tenant: str, run_id: str) -> Json:
    found: Json | None = await db.value(
        "SELECT case_run_view(r) FROM case_runs r WHERE id = %(id)s AND tenant = %(tenant)s", id=run_id, tenant=tenant
    )
    if found is None:
        raise Refused("case_run_not_found")
    return found


async def find(db: Database, tenant: str, task: str, paging: Paging) -> Json:
    return await newest_first(db, "case_runs", "case_run_view", {"tenant": tenant, "task": task}, paging)


async def results(db: Database, run_id: str, paging: Paging) -> Json:
    rows = """SELECT case_result_view(r) AS item, number AS key FROM case_results r
        WHERE run_id = %(run)s AND number > %(after)s ORDER BY number"""
    return await page(db, rows, paging, run=run_id, after=paging.numbers(1)[0])


async def claim(db: Database, run_id: str, lease_s: float) -> Json | None:
    """Returns the claim and the next case, or None."""
    claimed: Json | None = await db.change("claim_case", run=run_id, lease_s=lease_s)
    return claimed


async def finish(db: Database, run_id: str, claimed: Json, passed: bool, result: Json) -> None:
    case = {name: claimed[name] for name in ("claim", "number", "revision")}
    await db.change("finish_case", run=run_id, passed=passed, result=result, **case)


async def fail(db: Database, run_id: str, claim: int, error: ErrandryError, retry_after_s: float | None) -> bool:
    """Returns whether the run has ended, as it does at once with no `retry_after_s`."""
    failure = {"code": error.code, "detail": error.detail}
    return bool(await db.change("fail_case", run=run_id, claim=claim, error=failure, retry_after_s=retry_after_s))
