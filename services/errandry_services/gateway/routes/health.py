"""Probes for load balancers. They need no key."""

from fastapi import APIRouter, Request, Response

from errandry.store import Refused, jobs
from errandry_services.gateway.intake import answer

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def check_health() -> Response:
    """200 while the process runs."""
    return answer({"alive": True})


@router.get("/readyz")
async def check_readiness(request: Request) -> Response:
    """200 while this gateway can commit to Postgres, which is all that accepting a message needs."""
    if not await jobs.can_commit(request.app.state.gateway.db):
        raise Refused("database_unavailable")
    return answer({"ready": True})
