"""The workers' reads and writes of turns. A write under a claim that has been lost changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from errandry.conversation.context import Ending, ToolSpec
from errandry.conversation.partials import PartialText
from errandry.conversation.retries import RetryDecision
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.replies.validation import ValidReply
from errandry.store.database import Database


@dataclass(frozen=True, slots=True)
class Work:
    """What an llm worker did under one claim."""

    model: str
    calls: Sequence[Json]
    spent: Json | None
    """What `ModelSession.spent` gave."""
    reply: str
    first_token_ago_s: float | None
    partial: PartialText | None
    reported_model: str | None = None


async def claim(
    db: Database, turn_id: str, lease_s: float, tool_calls: int, history_tokens: Mapping[str, int]
) -> Json | None:
    """Claims the turn. Returns the claim and all that the prompt needs, or None if the turn cannot be claimed.

    A turn that fails instead of starting has no `claim`, and an `error`.
    `history_tokens` has, for each model that a task may name, how much history to read.
    """
    claimed: Json | None = await db.change(
        "claim_turn", turn=turn_id, lease_s=lease_s, tool_calls=tool_calls, history_tokens=dict(history_tokens)
    )
    return claimed


async def choose_task(
    db: Database, turn: Json, choice: Json, work: Work, tool_calls: int, history_tokens: Mapping[str, int]
) -> Json | None:
    """Stores an assistant's choice for `turn`, and what it cost. Returns what `claim` now would."""
    chosen: Json | None = await db.change(
        "choose_task",
        turn=turn["turn_id"],
        claim=turn["claim"],
        choice=choice,
        model=work.model,
        spent=work.spent or {},
        reported_model=work.reported_model,
        tool_calls=tool_calls,
        history_tokens=dict(history_tokens),
    )
    return chosen


async def end(
    db: Database, turn_id: str, claim: int, work: Work, result: Ending | RetryDecision, tool_calls: int = 0
) -> Json | None:
    """Stores the attempt, or returns None if the claim was lost.

    `error` is set if the turn has failed. After a whole reply, `stored` is what `stored_reply` would return.
    """
    ending, retry = (result, None) if isinstance(result, Ending) else (None, result)
    ended: Json | None = await db.change(
        "end_attempt",
        turn=turn_id,
        claim=claim,
        model=work.model,
        calls=jsontext.dumps(work.calls).decode(),
        spent=work.spent or {},
        first_token_ago_s=work.first_token_ago_s,
        reply=work.reply,
        finish=ending and ending.finish,
        state=dict(ending.state) if ending and ending.state is not None else None,
        facts=dict(ending.facts) if ending and ending.facts is not None else None,
        sources=list(ending.sources) if ending and ending.sources else None,
        retry=retry,
        partial=work.partial,
        tool_calls=tool_calls,
        reported_model=work.reported_model,
    )
    return ended


async def record_lost_usage(db: Database, turn: Json, work: Work) -> None:
    """Records the tokens that a claim used before it was lost. `turn` is what `claim` returned."""
    if work.spent and "input_tokens" in work.spent:
        await db.call(
            "record_lost_usage",
            turn=turn["turn_id"],
            claim=turn["claim"],
            tenant=turn["tenant"],
            task=turn["task"],
            model=work.model,
            spent=work.spent,
        )


async def stored_reply(db: Database, turn_id: str, tool_calls: int) -> Json | None:
    """Returns the turn's current `claim` and its `reply` (None while the model writes), or None if unclaimed."""
    stored: Json | None = await db.call("stored_reply", turn=turn_id, tool_calls=tool_calls)
    return stored


async def withdraw_deltas(db: Database, turn_id: str, claim: int, attempt: int) -> int | None:
    """Emits `turn.reset` for `attempt`, once, and keeps the claim. Returns that attempt's stream while it runs."""
    stream: int | None = await db.change("withdraw_deltas", turn=turn_id, claim=claim, attempt=attempt)
    return stream


async def reject(
    db: Database, turn_id: str, claim: int, retry: RetryDecision, partial: PartialText | None
) -> Json | None:
    """Applies the retry decision for an invalid reply. Returns `error` as `end` does."""
    ended: Json | None = await db.change("reject_reply", turn=turn_id, claim=claim, retry=retry, partial=partial)
    return ended


async def complete(db: Database, turn_id: str, claim: int, reply: ValidReply, tool: ToolSpec | None) -> bool:
    return bool(
        await db.change(
            "complete_turn",
            turn=turn_id,
            claim=claim,
            outcome=reply.outcome,
            message=reply.message,
            title=reply.title,
            draft=reply.draft,
            data=reply.data,
            language=reply.language,
            tool=tool,
            arguments=reply.arguments,
            explanation=reply.explanation or reply.message,
        )
    )
