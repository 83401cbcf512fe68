"""What a tenant can learn about itself and the deployment."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from fastapi import Query, Response

from errandry import resources
from errandry.errors import ErrandryError
from errandry.runtime.roles import NEEDED_ROLES, ROLES
from errandry.store import Unavailable, jobs, tenants
from errandry.store.health import STORES, no_worker
from errandry_services.gateway import routing
from errandry_services.gateway.bodies import Paged
from errandry_services.gateway.callers import Admin, AnyKey
from errandry_services.gateway.routing import answer

router = routing.router("account")


@router.get("/status", response_model=resources.Status)
async def get_status(caller: AnyKey) -> Response:
    """`ready` once both stores pass their checks and every role but `files` is alive. If not, `faults` says why."""
    gateway = caller.gateway
    try:
        found, error = await jobs.status(gateway.db, caller.tenant), None
    except Unavailable as unavailable:
        found, error = {}, unavailable
    of_stores = gateway.health.faults_after(error)
    workers = {role: found.get("workers", {}).get(role, 0) for role in ROLES}
    faults = [fault.public() for fault in of_stores]
    faults += [no_worker(role) for role in NEEDED_ROLES if found and not workers[role]]
    return answer(
        {
            "ready": not faults,
            "faults": faults,
            "stores": {store: all(fault.store != store for fault in of_stores) for store in STORES},
            "workers": workers,
            "backlog": found.get("backlog", 0),
            "flower_url": gateway.settings.flower_url if "admin" in caller.principal.scopes else None,
            "transcribes": gateway.settings.transcription is not None,
        }
    )


@router.get("/key", response_model=resources.Key)
async def get_key(caller: AnyKey) -> Response:
    """The tenant, name and scopes of the caller's key."""
    principal = caller.principal
    return answer(
        {
            "tenant": principal.tenant,
            "name": principal.name,
            "scopes": sorted(principal.scopes),
            "is_operator": principal.is_operator,
        }
    )


@router.get("/usage", response_model=resources.Page[resources.DailyUsage])
async def list_usage(
    caller: Admin,
    paging: Paged,
    since: Annotated[date | None, Query(description="Default: 30 days ago.")] = None,
    until: Annotated[date | None, Query(description="The last day included. Default: today.")] = None,
    tenant: Annotated[
        str | None, Query(min_length=1, max_length=255, description="A name, or `*` for all. Default: the key's own.")
    ] = None,
) -> Response:
    """Model calls, tokens and costs by day (UTC), tenant, task and model. Only the operator's key may name a `tenant`
    that is not its own, or `*` for all."""
    tenant, today = tenant or caller.tenant, datetime.now(UTC).date()
    if tenant != caller.tenant and not caller.principal.is_operator:
        fix = "Leave `tenant` out, or use the operator's key, ERRANDRY_API_KEY."
        raise ErrandryError("forbidden", f"This key may see only its own tenant's usage. {fix}")
    return answer(
        await tenants.usage(caller.gateway.db, tenant, since or today - timedelta(30), until or today, paging)
    )
