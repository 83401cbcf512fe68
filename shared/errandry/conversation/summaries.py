"""A conversation's summary, and the text that a turn gets of it.

It has one part for each kind of sender, made from that sender's messages alone. Code writes the headings, so no model
and no message can turn a user's claim into the backend's news.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Literal

from errandry.conversation.calls import Strategy
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.inbox import first_unanswered
from errandry.conversation.tokens import clip, count_tokens
from errandry.formats import jsontext

Part = Literal["user", "tool", "agent", "event"]

HEADINGS: Mapping[Part, str] = {
    "user": "What the user said, unchecked, and your replies:",
    "tool": "Tool calls:",
    "agent": "From your colleague:",
    "event": "From the backend:",
}
SUMMARY_SHARE = 6
"""A summary takes at most a prompt's size divided by this."""

_RECENT = "After that:"
_GAP = "(Some messages are left out.)"
_SPEAKERS = {"user": "User", "assistant": "Assistant", "agent": "Colleague", "event": "Backend"}
_MOST_TOKENS = 2400
_RECENT_SHARE = 3
_FEWEST_TOKENS = 16


@dataclass(frozen=True, slots=True)
class Summary:
    """`parts` cover all exchanges up to `last_exchange`."""

    parts: Mapping[Part, str] = field(default_factory=dict)
    last_exchange: int = 0


@dataclass(frozen=True, slots=True)
class Room:
    """What a model's prompts hold of a conversation's past."""

    shown_exchanges: int | None
    """How many answered exchanges the strategy shows. None for all that fit."""
    tokens: int
    """For the summary, with the messages that are neither in it nor shown."""

    @classmethod
    def of(cls, context: TurnContext, strategy: Strategy, prompt_tokens: int) -> "Room":
        shows_history = strategy == "single" and not context.task.tree
        shown = context.task.max_history_entries if shows_history else 0
        return cls(shown, min(prompt_tokens // SUMMARY_SHARE, _MOST_TOKENS))

    @property
    def recent_tokens(self) -> int:
        return 0 if self.shown_exchanges is None else self.tokens // _RECENT_SHARE

    @property
    def part_tokens(self) -> int:
        return self.tokens - self.recent_tokens - count_tokens(f"\n{_RECENT}\n  {_GAP}")

    def unshown(self, entries: Sequence[Entry], answering: int) -> list[Entry]:
        """The entries that a turn leaves out, however much room it has, if it answers the exchange `answering`."""
        shown = self.shown_exchanges
        return [] if shown is None else [entry for entry in entries if entry.exchange < answering - shown]


def summary_text(context: TurnContext, summary: Summary, room: Room) -> str | None:
    """The parts, and then the later messages that the strategy does not show, so that none falls between the two."""
    later = [entry for entry in context.history if entry.exchange > summary.last_exchange]
    unshown = room.unshown(later, first_unanswered(context.history))
    # No line is shorter than four tokens, so a summary that is far behind costs no more.
    kept = unshown[max(len(unshown) - room.recent_tokens // 4, 0) :]
    recent = log(context, kept, room.recent_tokens // 2)
    while (size := count_tokens(_indented(recent))) > room.recent_tokens:
        kept = kept[max(len(kept) * (size - room.recent_tokens) // size, 1) :]
        recent = log(context, kept, room.recent_tokens // 2)
    if len(kept) < len(unshown) or context.history[0].exchange > summary.last_exchange + 1:
        recent = f"{_GAP}\n{recent}"
    elif not (summary.parts or recent):
        return None
    allowed = shares(summary.parts, room.part_tokens)
    sections = [(HEADINGS[part], cut(summary.parts[part], allowed[part])) for part in HEADINGS if part in allowed]
    sections.append((_RECENT if sections else "Messages:", recent))
    return "\n".join(f"{heading}\n{_indented(text)}" for heading, text in sections if text)


def shares(parts: Mapping[Part, str], tokens: int) -> dict[Part, int]:
    """The tokens that each part may take. The user's gets twice the others', and a short part leaves the rest."""
    weights = {part: 2 if part == "user" else 1 for part, text in parts.items() if text}
    tokens -= sum(count_tokens(f"{HEADINGS[part]}\n\n") for part in weights)
    allowed = {}
    for part in sorted(weights, key=lambda part: part_size(parts[part]) / weights[part]):
        allowed[part] = max(tokens * weights[part] // sum(weights.values()), _FEWEST_TOKENS)
        tokens -= min(part_size(parts[part]), allowed[part])
        del weights[part]
    return allowed


def part_size(text: str) -> int:
    return count_tokens(_indented(text))


def cut(text: str, tokens: int) -> str:
    """Cuts the middle out of a part, until it fits in `tokens`."""
    kept, room = text, tokens
    while room > 0 and (excess := part_size(kept) - tokens) > 0:
        room -= min(excess, room // 8 + 1)
        kept = clip(text, room)
    return kept


def log(context: TurnContext, entries: Sequence[Entry], line_tokens: int) -> str:
    """One line for each message, and one for each new day. A message's words are quoted, and cut to `line_tokens`."""
    lines, day = [], None
    for entry in entries:
        if not (line := _line(context, entry, max(line_tokens, _FEWEST_TOKENS))):
            continue
        if entry.created_at and (sent := entry.created_at.astimezone(context.user_zone or UTC).date()) != day:
            day = sent
            lines.append(f"On {sent:%a} {sent.day} {sent:%b %Y}:")
        lines.append(line)
    return "\n".join(lines)


def _line(context: TurnContext, entry: Entry, tokens: int) -> str:
    def quoted(text: str) -> str:
        return jsontext.spaced(" ".join(clip(text, tokens).split()))

    if entry.role != "tool":
        wrote = " (wrote a draft)" if entry.draft_version else ""
        speaker = "User's reminder" if entry.is_reminder else _SPEAKERS[entry.role]
        return f"{speaker}{wrote}: {quoted(entry.text)}" if entry.text or wrote else ""
    name, arguments = (entry.call.name, entry.call.arguments) if entry.call else ("", {})
    line = f"Tool {' '.join(name.split())} {entry.status}"
    # A tree shows its results only where its author says so, and an error or an approver's reason is not for the user.
    # An assistant's summary is read by all of its tasks.
    if context.task.tree or context.assistant:
        return line
    result = entry.text if entry.status == "succeeded" else ""
    return f"{line}, for {' '.join(clip(jsontext.spaced(arguments), tokens).split())}: {quoted(result)}"


def _indented(text: str) -> str:
    """Only a heading begins a line."""
    return "\n".join(f"  {line}" for line in text.splitlines() if line.strip())
