"""Probes for load balancers, and figures for Prometheus. They need no key."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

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


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """The whole deployment's figures, for Prometheus. They hold no tenant's name and nobody's text."""
    return Response(await request.app.state.gateway.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
