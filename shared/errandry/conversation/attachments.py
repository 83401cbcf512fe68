"""A message's files, as its text shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from errandry.conversation.context import Attachment, Entry, TurnContext
from errandry.formats.passages import Page
from errandry.tasks.forms import split_inputs

MARK = "📎"


def with_attachments(entry: Entry, attachments: Sequence[Attachment]) -> Entry:
    """Names the files at the end of the text, with a mark that is in no language. A voice note's words are there."""
    if not entry.text and all(each.error for each in attachments):
        entry = replace(entry, has_turn=False)  # It says nothing, so it answers no question.
    names = [f"{MARK} {each.name}" for each in attachments if each.kind != "audio"]
    return replace(entry, text="\n".join(filter(None, [entry.text, *names])), attachments=attachments)


def typed_text(entry: Entry) -> str:
    """The text without the names of its files."""
    if count := sum(each.kind != "audio" for each in entry.attachments):
        return "\n".join(entry.text.split("\n")[:-count])
    return entry.text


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
