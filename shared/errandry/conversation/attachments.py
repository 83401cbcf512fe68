"""A message's files, as a turn's history has them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from errandry.conversation.context import Attachment, Entry, TurnContext
from errandry.formats.passages import Page
from errandry.tasks.forms import split_inputs

MARK = "📎"
"""The text of a message that has only files. It is in no language, and a file's name must not pass for words."""


def with_attachments(entry: Entry, attachments: Sequence[Attachment]) -> Entry:
    """With no text, and no file that can be read or is left, it says nothing, and so answers no question."""
    says_nothing = not entry.text and not any(each.kind for each in attachments)
    return replace(
        entry, text=entry.text or MARK, attachments=attachments, has_turn=entry.has_turn and not says_nothing
    )


def needs_lookup(context: TurnContext) -> bool:
    """Whether the turn has knowledge, attachments or a form's images."""
    has_images = context.inputs and split_inputs(context.assistant or context.task, context.inputs)[1]
    return bool(context.task.knowledge or has_images or any(entry.attachments for entry in context.history))


def whole_text(parts: Iterable[Page]) -> str:
    """Pages or passages as one text, in which each page begins with its number."""
    texts, last = [], None
    for part in parts:
        if part.text.strip():
            texts.append(part.text if part.number in (None, last) else f"[Page {part.number}]\n{part.text}")
            last = part.number
    return "\n\n".join(texts)
