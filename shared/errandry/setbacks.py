"""What a turn does when an attempt does not give a usable reply."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from errandry.calls import ModelError
from errandry.verdicts import Rejected

LONGEST_BACKOFF_S = 30


@dataclass(frozen=True, slots=True)
class Setback:
    """The store carries out the `remedy`, and keeps `notes` for the next attempt.

    - `again`: call again at once, at no cost.
    - `wait`: say `turn.waiting`, and call again after `delay_s`, at no cost.
    - `repair`: void the reply, and ask the model to mend it.
    - `lose`: void the reply, and count a lost attempt; the third fails the turn. The next begins after `delay_s`.
    - `fail`: end the turn.

    `wrote` says that readers may have seen text, which must be voided whatever the remedy.
    """

    remedy: Literal["again", "wait", "repair", "lose", "fail"]
    code: str
    detail: str
    delay_s: float = 0
    notes: Mapping[str, Any] = field(default_factory=dict)
    wrote: bool = False


def after_model_error(error: ModelError, notes: Mapping[str, Any], models: int, left_s: float) -> Setback:
    """Goes down the list of `models`. At its end, the turn waits if any of them may answer later."""
    position = notes.get("model", 0)
    following = {"model": (position + 1) % models, "budget": None}
    lost = error.kind == "interrupted"
    busy = notes.get("busy")
    if (lost or error.kind == "unavailable") and (not busy or (error.retry_after or 0) < busy["retry_after"]):
        busy = {"code": error.code, "detail": error.detail, "retry_after": error.retry_after or 0}
    if position + 1 < models:
        return Setback("lose" if lost else "again", error.code, error.detail, notes=following | {"busy": busy})
    if not busy:
        return Setback("fail", error.code, error.detail)
    waits = notes.get("waits", 0)
    backoff_s = min(0.5 * 2 ** min(waits, 10), LONGEST_BACKOFF_S) * random.uniform(0.75, 1)
    delay_s = min(max(backoff_s, busy["retry_after"]), left_s)
    kept = following | {"busy": None, "waits": waits + 1, "waited_for": busy["detail"]}
    if lost:
        return Setback("lose", error.code, error.detail, delay_s, kept)
    return Setback("wait", busy["code"], busy["detail"], delay_s, kept)


def after_rejection(rejected: Rejected, reply: str, repaired: bool) -> Setback:
    """A reply gets one repair."""
    if not rejected.repairable:
        return Setback("fail", rejected.code, rejected.detail)
    if repaired:
        cure = "The model was asked once to mend this. Use a stronger model, or the guided strategy."
        return Setback("fail", rejected.code, f"{rejected.detail} {cure}")
    notes = {"repair": {"reply": reply, "problem": rejected.detail}}
    return Setback("repair", rejected.code, rejected.detail, notes=notes)


def past_deadline(notes: Mapping[str, Any], turn_s: float) -> Setback:
    detail = f"The turn did not end within {turn_s:g} s (limits.turn_s). {notes.get('waited_for', '')}"
    return Setback("fail", "deadline_exceeded", detail.strip())
