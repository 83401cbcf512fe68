"""What one task of an assistant reads of the conversation's history, and what it only sees."""

from dataclasses import replace
from heapq import merge

from errandry.conversation.context import Entry, TurnContext


def served_name(context: TurnContext) -> str | None:
    """The turn's task as the entries name it: None if it has none, or if the conversation has no assistant."""
    return context.task.name_for_system if context.assistant and context.task != context.assistant else None


def scoped(context: TurnContext) -> TurnContext:
    """Leaves the task's own entries in `history`. Of the rest, it keeps what was said, and no call or result."""
    name = served_name(context)
    others = [_as_said(entry, context) for entry in context.history if entry.task != name and entry.role != "tool"]
    own = [entry for entry in context.history if entry.task == name]
    return replace(context, history=own, others=others)


def whole_thread(context: TurnContext) -> list[Entry]:
    return list(merge(context.history, context.others, key=lambda entry: entry.exchange))


def _as_said(entry: Entry, context: TurnContext) -> Entry:
    draft = context.other_draft
    parts = (draft.title, draft.text) if draft and draft.version == entry.draft_version else ()
    return replace(entry, text="\n\n".join(filter(None, (entry.text, *parts))), call=None, draft_version=None)
