"""The part of a conversation that a prompt holds."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise

from errandry.conversation.call_results import edit_note_between
from errandry.conversation.context import Entry
from errandry.conversation.inbox import first_unanswered
from errandry.conversation.tokens import clip, count_tokens
from errandry.errors import ErrandryError
from errandry.formats import jsontext

START = "Let's begin. Work from what I entered in the form, if anything."
OMITTED = "(Part of the earlier conversation is left out. If you need something from it, ask; do not guess.)"
TIME_TOKENS = 48
"""The size of the label that gives a message's time."""

# What surrounds an entry's text: the role's markers, and tags or a tool result's label.
_FRAME_TOKENS = {"user": 8, "event": 48, "agent": 48, "assistant": 56, "tool": 72}
_LATE_TOKENS = 48
_SHORTEST_RESULT_TOKENS = 64
_SLIDE_SHARE = 8


def window(
    entries: Sequence[Entry], max_exchanges: int | None, tokens: int, timed: Container[int] = ()
) -> Sequence[Entry]:
    """The unanswered exchanges, and as many whole ones before them as fit in `tokens`, up to `max_exchanges`.

    If the unanswered ones are too long, their tool results are clipped, and then the oldest are left out. The user's
    words are never clipped. The exchanges in `timed` are shown with their time.
    """
    if not entries:
        return []
    first = first_unanswered(entries)
    due = [entry for entry in entries if entry.exchange >= first]
    numbers = {entry.exchange for entry in due}
    if _cost(due) > (room := tokens - TIME_TOKENS * sum(number in timed for number in numbers)):
        with suppress(ErrandryError):
            return _with_clipped_results(due, room)
    kept: list[Entry] = []
    for number, (_, group) in enumerate(groupby(reversed(entries), key=lambda entry: entry.exchange)):
        if max_exchanges is not None and number >= max_exchanges + len(numbers):
            break
        exchange = list(group)[::-1]
        tokens -= TIME_TOKENS * (exchange[0].exchange in timed)
        cost = _cost(exchange)
        if cost > tokens:
            if not kept:
                return _with_clipped_results(exchange, tokens)
            return max(_aligned(kept[::-1], number), due if number >= len(numbers) else [], key=len)
        tokens -= cost
        kept += reversed(exchange)
    return kept[::-1]


def with_others(
    own: Sequence[Entry], others: Sequence[Entry], max_exchanges: int | None, tokens: int, timed: Container[int]
) -> Sequence[Entry]:
    """A task's `own` window, and as many of the other tasks' latest exchanges as fit in the rest of `tokens`."""
    if not others:
        return own
    tokens -= sum(_cost(exchange) + TIME_TOKENS * (exchange[0].exchange in timed) for exchange in _exchanges(own))
    kept = list(own)
    for exchange in _exchanges(others)[::-1][:max_exchanges]:
        if (tokens := tokens - _cost(exchange) - TIME_TOKENS * (exchange[0].exchange in timed)) < 0:
            break
        kept += exchange
    return sorted(kept, key=lambda entry: entry.exchange)


def _exchanges(entries: Sequence[Entry]) -> list[list[Entry]]:
    return [list(group) for _, group in groupby(entries, key=lambda entry: entry.exchange)]


def _aligned(entries: list[Entry], exchanges: int) -> list[Entry]:
    """A full window slides by several exchanges at a time, since each slide costs a miss in the prefix cache."""
    stride = 1 << max((exchanges // _SLIDE_SHARE).bit_length() - 1, 0)
    first = entries[0].exchange + -entries[0].exchange % stride
    return [entry for entry in entries if entry.exchange >= first]


def _cost(exchange: Sequence[Entry]) -> int:
    cost = sum(
        count_tokens(edit_note_between(before, entry)) for before, entry in pairwise(exchange) if entry.role == "tool"
    )
    cost += _LATE_TOKENS * (exchange[0].role == "tool")
    for entry in exchange:
        # A call is sent twice: in tags, and in the endpoint's own form.
        call = jsontext.spaced([entry.call.name, entry.call.arguments]) if entry.call else ""
        cost += _FRAME_TOKENS[entry.role] + count_tokens((entry.text or START) + call)
    return cost


def _with_clipped_results(exchange: list[Entry], tokens: int) -> list[Entry]:
    results = [entry for entry in exchange if entry.role == "tool"]
    spare = tokens - _cost([replace(entry, text="") if entry.role == "tool" else entry for entry in exchange])
    if (short := _SHORTEST_RESULT_TOKENS * len(results) - spare) > 0:
        raise ErrandryError(
            "prompt_too_long",
            f"The task, its inputs, the draft and the latest message are about {short:,} tokens too long for the "
            "model. Shorten one of them, or raise the model's context_tokens if it can take more.",
        )
    # Short results stay whole, and leave what they don't need to the long ones.
    share = 0
    for done, size in enumerate(sorted(count_tokens(entry.text) for entry in results)):
        share = spare // (len(results) - done)
        if size > share:
            break
        spare -= size
    return [replace(entry, text=clip(entry.text, share)) if entry.role == "tool" else entry for entry in exchange]
