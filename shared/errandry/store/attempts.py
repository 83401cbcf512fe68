"""Turns, for the workers that write them. A write under a claim that is no longer in force changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from errandry.effects import Json
from errandry.partials import Partial
from errandry.setbacks import Setback
from errandry.situation import Ending, ToolSpec
from errandry.store.database import Database
from errandry.verdicts import Accepted


@dataclass(frozen=True, slots=True)
class Work:
    """What an llm worker did under one claim."""

    model: str
    calls: Sequence[Json]
    usage: Mapping[str, int] | None
    reply: str
    first_token_ago_s: float | None
    partial: Partial | None


async def claim(db: Database, turn_id: str, lease_s: float, tool_calls: int) -> Json | None:
    """The claim, with all that the turn's prompt needs; None if the turn is not there for the taking."""
    claimed: Json | None = await db.change("claim_turn", turn=turn_id, lease_s=lease_s, tool_calls=tool_calls)
    return claimed


async def take_permit(db: Database, turn_id: str, claim: int, model: str, cap: int) -> bool:
    return bool(await db.call("take_permit", turn=turn_id, claim=claim, model=model, cap=cap))


async def checkpoint(
    db: Database, turn_id: str, claim: int, number: int, state: Json | None, events: list[Json]
) -> bool:
    return bool(
        await db.change("checkpoint_turn", turn=turn_id, claim=claim, number=number, state=state, events=events)
    )


async def end(db: Database, turn_id: str, claim: int, work: Work, result: Ending | Setback) -> Json | None:
    """None if the claim was lost. Else its `error` is set if the turn has failed."""
    ending, setback = (result, None) if isinstance(result, Ending) else (None, result)
    usage: Mapping[str, Any] = work.usage or {}
    ended: Json | None = await db.change(
        "end_attempt",
        turn=turn_id,
        claim=claim,
        model=work.model,
        calls=orjson.dumps(work.calls, default=dict).decode(),
        call_count=len(work.calls),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        first_token_ago_s=work.first_token_ago_s,
        reply=work.reply,
        finish=ending and ending.finish,
        state=dict(ending.state) if ending and ending.state is not None else None,
        setback=setback,
        partial=work.partial,
    )
    return ended


async def stored_reply(db: Database, turn_id: str, tool_calls: int) -> Json | None:
    """The `claim` in force, whose `reply` is None while the model still writes it. None if there is no claim."""
    stored: Json | None = await db.call("stored_reply", turn=turn_id, tool_calls=tool_calls)
    return stored


async def reject(db: Database, turn_id: str, claim: int, setback: Setback, partial: Partial | None) -> Json | None:
    """Answers as `end` does."""
    ended: Json | None = await db.change("reject_reply", turn=turn_id, claim=claim, setback=setback, partial=partial)
    return ended


async def complete(db: Database, turn_id: str, claim: int, reply: Accepted, tool: ToolSpec | None) -> bool:
    return bool(
        await db.change(
            "complete_turn",
            turn=turn_id,
            claim=claim,
            outcome=reply.outcome,
            message=reply.message,
            title=reply.title,
            draft=reply.draft,
            language=reply.language,
            tool=tool,
            arguments=reply.arguments,
        )
    )
