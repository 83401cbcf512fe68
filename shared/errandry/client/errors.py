"""What a call to the gateway can raise. Each is an `ErrandryError`, with a stable `code` and a `detail`."""

from typing import Any

from httpx2 import Response

from errandry.errors import ErrandryError, seconds_to_wait
from errandry.formats import jsontext


class Unreachable(ErrandryError):
    """The gateway did not answer. The request may or may not have taken effect."""


class TurnNotCompleted(ErrandryError):
    """The turn that `ask` waited for did not complete. `code` is its error's, `cancelled`, `timeout` or `no_turn`."""

    def __init__(self, code: str, detail: str, turn_id: str) -> None:
        super().__init__(code, detail)
        self.turn_id = turn_id


class ApiError(ErrandryError):
    """The gateway refused. `problem` is its whole problem document, and `retry_after` is in seconds."""

    def __init__(self, status: int, problem: dict[str, Any], retry_after: float | None = None) -> None:
        super().__init__(problem["code"], problem["detail"])
        self.status = status
        self.problem = problem
        self.retry_after = retry_after


class InvalidRequest(ApiError):
    """400, 413 or 422: the same request will never be accepted."""


class NotAllowed(ApiError):
    """401 or 403: the key is wrong, revoked or lacks a scope."""


class NotFound(ApiError):
    """404: the resource does not exist in this tenant."""


class Conflict(ApiError):
    """409: the request conflicts with an earlier change."""


class RateLimited(ApiError):
    """429: the rate limit lasts longer than the client's `retry_s`."""


_BY_STATUS: dict[int, type[ApiError]] = {
    400: InvalidRequest,
    401: NotAllowed,
    403: NotAllowed,
    404: NotFound,
    409: Conflict,
    413: InvalidRequest,
    422: InvalidRequest,
    429: RateLimited,
}


def unexpected_answer(what: str) -> ErrandryError:
    return ErrandryError("unexpected_answer", f"{what}. Check that the URL is a gateway's, and any proxy between.")


def refusal(response: Response) -> ApiError:
    """The error for an answer that is not 2xx, whether the gateway wrote it or a proxy in front of it."""
    status = response.status_code
    try:
        problem = jsontext.loads(response.content)
    except ValueError:
        problem = None
    if not (isinstance(problem, dict) and all(isinstance(problem.get(name), str) for name in ("code", "detail"))):
        error = unexpected_answer(f"{response.url.host} answered {status} with no problem document")
        if status == 413:
            detail = f"A proxy at {response.url.host} refused the body as too large. Send less, or raise its limit."
            error = ErrandryError("body_too_large", detail)
        problem = {"status": status, "code": error.code, "detail": error.detail}
    return _BY_STATUS.get(status, ApiError)(status, problem, seconds_to_wait(response.headers.get("Retry-After", "")))
