"""Probes for load balancers, which need no key, and metrics for Prometheus, which do."""

import hmac
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from errandry.errors import ErrandryError
from errandry.store import Refused, keys
from errandry.store.health import CAUSES
from errandry.store.tenants import DEFAULT_TENANT
from errandry_services.gateway.problems import problem, refusal_of
from errandry_services.gateway.routing import answer
from errandry_services.gateway.state import Gateway

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def check_health() -> Response:
    """200 while the process runs."""
    return answer({"alive": True})


@router.get("/readyz")
async def check_readiness(request: Request) -> Response:
    """503 with the cause if this gateway should get no traffic. While Redis is only down, it is 200, with `faults`."""
    gateway: Gateway = request.app.state.gateway
    faults = gateway.health.faults
    shown = [fault.public() for fault in faults]
    if stop := next((fault for fault in faults if fault.stops_traffic), None):
        code = "database_unavailable" if stop.store == "postgres" else "redis_unavailable"
        return problem(replace(refusal_of(Refused(code)), detail=CAUSES[stop.code]), faults=shown)
    return answer({"ready": True, "faults": shown} if shown else {"ready": True})


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra={"security": [{"key": ["admin"]}]})
async def get_metrics(request: Request) -> Response:
    """The whole deployment's metrics, for Prometheus. Send `metrics_key`, or an `admin` key of the tenant `default`."""
    gateway: Gateway = request.app.state.gateway
    await _admit_scraper(gateway, request.headers.get("authorization", ""))
    return Response(await gateway.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _admit_scraper(gateway: Gateway, authorization: str) -> None:
    """The two keys in the settings need no Postgres, so scrapes go on while it is down."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        raise Refused("unauthorized")
    own = gateway.settings.metrics_key
    if own and hmac.compare_digest(keys.digest(secret), keys.digest(own.get_secret_value().strip())):
        return
    principal = await gateway.credentials.principal(secret)
    if principal.tenant != DEFAULT_TENANT or "admin" not in principal.scopes:
        fix = f"Use ERRANDRY_METRICS_KEY, or a key of the tenant {DEFAULT_TENANT} with the scope admin."
        raise ErrandryError("forbidden", f"These metrics cover every tenant. {fix}")
