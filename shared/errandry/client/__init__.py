"""The Python client of the HTTP API: `Client`, `AsyncClient` and the errors that they raise."""

from errandry.client.asynchronous import AsyncClient
from errandry.client.blocking import Client
from errandry.client.errors import (
    ApiError,
    Conflict,
    InvalidRequest,
    NotAllowed,
    NotFound,
    RateLimited,
    TurnNotCompleted,
    Unreachable,
)

__all__ = [
    "ApiError",
    "AsyncClient",
    "Client",
    "Conflict",
    "InvalidRequest",
    "NotAllowed",
    "NotFound",
    "RateLimited",
    "TurnNotCompleted",
    "Unreachable",
]
