"""Decides when a summary is due, and has a model add the next exchanges to it.

The context's `history` holds the exchanges after the summary.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from errandry.conversation.calls import Model, NativeTool, Request, Strategy, require_complete_text
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.history import window
from errandry.conversation.summaries import HEADINGS, Part, Room, Summary, cut, log, part_size, shares
from errandry.conversation.tokens import clip, count_tokens
from errandry.errors import ErrandryError
from errandry.formats.text import storable
from errandry.strategies.reading.asking import short_prompt, size
from errandry.strategies.single.prompt import task_prompt
from errandry.strategies.templating import render

_INSTRUCTION_TOKENS = 500
_LABEL_TOKENS = 300
"""What a turn's prompt spends on explaining labels and times, beside the history."""
_FEWEST_TOKENS = 64
_TOKENS_PER_WORD = 3
_BULLET = re.compile(r"^[-*•] +")
_SKIPPED = "- Some messages could not be summarised."


def is_due(context: TurnContext, strategy: Strategy, prompt_tokens: int) -> bool:
    """Whether the exchanges take half of the room that a turn has for them. The other half is the summary's lead."""
    room, history = Room.of(context, strategy, prompt_tokens), context.history
    unshown = room.unshown(history, history[-1].exchange + 1)
    if 2 * part_size(log(context, unshown, room.tokens)) > room.recent_tokens:
        return True
    if room.shown_exchanges == 0:
        return False
    tools = [NativeTool(tool.name, tool.description, tool.parameters) for tool in context.tools]
    following = Entry("user", "", history[-1].exchange + 1)
    try:
        fixed = size(task_prompt(replace(context, history=[following]), prompt_tokens, tools))
        shown = [*history[len(unshown) :], following]
        return list(window(shown, None, (prompt_tokens - fixed - room.tokens - _LABEL_TOKENS) // 2)) != shown
    except ErrandryError:  # There is no room at all.
        return True


def next_step(context: TurnContext, settled: int, tokens: int) -> list[Entry]:
    """The first whole exchanges, up to `settled`, that fit in `tokens`; at least one."""
    step: list[Entry] = []
    for number, group in groupby(context.history, key=lambda entry: entry.exchange):
        exchange = list(group)
        tokens -= count_tokens(log(context, exchange, tokens + 1))
        if number > settled or (step and tokens < 0):
            break
        step += exchange
    return step


def step_tokens(prompt_tokens: int, room: Room) -> int:
    return max(prompt_tokens - _INSTRUCTION_TOKENS - room.tokens, _FEWEST_TOKENS)


async def extended(
    context: TurnContext, summary: Summary, step: Sequence[Entry], tokens: int, room: Room, model: Model
) -> Summary:
    """The summary with `step` in it. A part keeps its messages word for word, with no call, for as long as they fit."""
    parts = {
        part: f"{summary.parts.get(part, '')}\n{_messages(context, step, part, tokens)}".strip() for part in HEADINGS
    }
    for part, share in shares(parts, room.part_tokens).items():
        if part_size(parts[part]) > share:
            parts[part] = await _condensed(model, parts[part], share)
    return Summary({part: text for part, text in parts.items() if text}, step[-1].exchange)


def skipping(summary: Summary, step: Sequence[Entry]) -> Summary:
    notes = summary.parts.get("user", "").removesuffix(_SKIPPED)
    return Summary({**summary.parts, "user": f"{notes.strip()}\n{_SKIPPED}".strip()}, step[-1].exchange)


def _messages(context: TurnContext, step: Sequence[Entry], part: Part, tokens: int) -> str:
    """The user's part also has what they were answering. No other part has a word of theirs."""
    roles = ("user", "assistant", "agent") if part == "user" else (part,)
    entries = [entry for entry in step if ("user" if entry.is_reminder else entry.role) in roles]
    if part == "user" and all(entry.role == "agent" for entry in entries):
        return ""
    line_tokens = tokens
    while count_tokens(text := log(context, entries, line_tokens)) > tokens and line_tokens:
        line_tokens = line_tokens * 3 // 4
    return text


async def _condensed(model: Model, text: str, tokens: int) -> str:
    """Turns a part's messages into notes, which are its lines that begin with a dash.

    Asked to rewrite old notes along with new messages, a small model drops the old. So the notes go to the model only
    once they are too long, and what is still too long after that is cut.
    """
    lines, words = text.splitlines(), tokens // _TOKENS_PER_WORD
    notes = [line for line in lines if line.startswith("- ")]
    if messages := "\n".join(line for line in lines if not line.startswith("- ")):
        notes += await _ask(model, "note", messages, words // 2 if notes else words)
    if part_size("\n".join(notes)) > tokens:
        notes = await _ask(model, "shorten", "\n".join(notes), words) or notes
    return cut("\n".join(notes), tokens)


async def _ask(model: Model, macro: str, text: str, words: int) -> list[str]:
    prompt = short_prompt(model, "summary", lambda tokens: render("summary", macro, clip(text, tokens), words))
    answer = await model(Request(prompt))
    lines = [line.strip() for line in storable(answer.text).splitlines() if line.strip()]
    # Small talk leaves no notes, and a list that ran too long is good up to its last whole line.
    if answer.finish == "length" and len(lines) > 1:
        lines.pop()
    elif answer.finish != "stop":
        require_complete_text(answer, "the summary")
    return [f"- {_BULLET.sub('', line)}" for line in lines]
