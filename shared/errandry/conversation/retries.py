"""What a turn does when an attempt does not give a usable reply."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from errandry.conversation.calls import ModelError

LONGEST_BACKOFF_S = 30


@dataclass(frozen=True, slots=True)
class RetryDecision:
    """The store carries out the `action`, and keeps `notes` for the next attempt.

    - `again`: call again at once; no attempt is counted as lost.
    - `wait`: emit `turn.waiting`, and call again after `delay_s`; no attempt is counted as lost.
    - `repair`: discard the reply, and ask the model to fix it.
    - `lose`: discard the reply, and count a lost attempt; the third fails the turn. The next begins after `delay_s`.
    - `fail`: end the turn.

    `wrote` says that readers may have seen text, which must be discarded whatever the action.
    """

    action: Literal["again", "wait", "repair", "lose", "fail"]
    code: str
    detail: str
    delay_s: float = 0
    notes: Mapping[str, Any] = field(default_factory=dict)
    wrote: bool = False


def after_model_error(error: ModelError, notes: Mapping[str, Any], models: int, left_s: float) -> RetryDecision:
    """Falls back to the next of `models`. After the last one, the turn waits if any of them may answer later."""
    position = notes.get("model", 0)
    following = {"model": (position + 1) % models, "budget": None}
    lost = error.kind == "interrupted"
    busy = notes.get("busy")
    if (lost or error.kind == "unavailable") and (not busy or (error.retry_after or 0) < busy["retry_after"]):
        busy = {"code": error.code, "detail": error.detail, "retry_after": error.retry_after or 0}
    if position + 1 < models:
        return RetryDecision("lose" if lost else "again", error.code, error.detail, notes=following | {"busy": busy})
    if not busy:
        return RetryDecision("fail", error.code, error.detail)
    waits = notes.get("waits", 0)
    backoff_s = min(0.5 * 2 ** min(waits, 10), LONGEST_BACKOFF_S) * random.uniform(0.75, 1)
    delay_s = min(max(backoff_s, busy["retry_after"]), left_s)
    kept = following | {"busy": None, "waits": waits + 1, "waited_for": busy["detail"]}
    if lost:
        return RetryDecision("lose", error.code, error.detail, delay_s, kept)
    return RetryDecision("wait", busy["code"], busy["detail"], delay_s, kept)


def while_crowded() -> RetryDecision:
    detail = "Many of this tenant's turns wait for a slow pattern, schema or template. Simplify those."
    return RetryDecision("wait", "slow_task", detail, random.uniform(5, 15), {"waited_for": detail})


def past_deadline(notes: Mapping[str, Any], turn_s: float) -> RetryDecision:
    detail = f"The turn did not end within {turn_s:g} s (limits.turn_s). {notes.get('waited_for', '')}"
    return RetryDecision("fail", "deadline_exceeded", detail.strip())
