"""The retry decision for a reply that failed validation."""

from errandry.conversation.retries import RetryDecision
from errandry.replies.validation import InvalidReply


def after_rejection(rejected: InvalidReply, reply: str, repaired: bool) -> RetryDecision:
    """A reply gets one repair."""
    if not rejected.repairable:
        return RetryDecision("fail", rejected.code, rejected.detail)
    if repaired:
        fix = "The model was asked once to fix this. Use a stronger model, or the guided strategy."
        return RetryDecision("fail", rejected.code, f"{rejected.detail} {fix}")
    notes = {"repair": {"reply": reply, "problem": rejected.detail}}
    return RetryDecision("repair", rejected.code, rejected.detail, notes=notes)
