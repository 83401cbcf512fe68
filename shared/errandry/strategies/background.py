"""What a prompt is told of the thread beside the task: its summary, the backend's news and a colleague's words."""

from collections.abc import Sequence
from dataclasses import replace

from errandry.conversation.calls import PromptMessage
from errandry.conversation.clock import sent_times
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.history import TIME_TOKENS
from errandry.conversation.labels import SUMMARY, Labelled, incoming
from errandry.conversation.scope import whole_thread
from errandry.conversation.tokens import clip, count_tokens

_LABEL_TOKENS = 64
_FEWEST_TOKENS = 32


def summary(context: TurnContext, tokens: int) -> list[PromptMessage]:
    if not context.summary:
        return []
    return [Labelled("user", clip(context.summary, tokens), label=SUMMARY)]


def background(context: TurnContext, tokens: int) -> list[PromptMessage]:
    """For a strategy that shows no history: what it has not read itself, within `tokens`."""
    entries, is_taken_over = [], False
    for entry in reversed(whole_thread(context)):
        is_taken_over = entry.role == "agent" or (is_taken_over and entry.role != "assistant")
        if entry.role in ("event", "agent") or (entry.role == "user" and is_taken_over):
            entries.append(entry)
    return excerpt(context, entries[::-1], tokens)


def excerpt(context: TurnContext, entries: Sequence[Entry], tokens: int) -> list[PromptMessage]:
    """The summary, and the latest of `entries` that fit in `tokens`. None takes more than half."""
    share = tokens // 2 - _LABEL_TOKENS
    if share < _FEWEST_TOKENS:
        return []
    earlier = summary(context, share)
    tokens -= sum(count_tokens(message.content) + _LABEL_TOKENS for message in earlier) + TIME_TOKENS
    entries = [entry for entry in entries if entry.text and entry.role != "tool"]
    timed, kept = sent_times(context, entries), []
    for entry in reversed(entries):
        text = clip(entry.text, max(share - 2 * TIME_TOKENS, _FEWEST_TOKENS))
        tokens -= count_tokens(text) + _LABEL_TOKENS + TIME_TOKENS * (entry.exchange in timed)
        if tokens < 0:
            break
        kept.append(replace(entry, text=text))
    times = sent_times(context, kept[::-1])
    return earlier + [
        PromptMessage("assistant", entry.text)
        if entry.role == "assistant"
        else incoming(entry, times.get(entry.exchange, ""))
        for entry in reversed(kept)
    ]
