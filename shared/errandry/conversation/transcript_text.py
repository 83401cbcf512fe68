"""A transcript as plain text, for people to read."""

import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from errandry.conversation.transcripts import Transcript, TranscriptDraft, TranscriptMessage, TranscriptSource
from errandry.formats import jsontext


async def readable(
    head: Transcript, messages: AsyncIterator[TranscriptMessage], drafts: AsyncIterator[TranscriptDraft]
) -> AsyncIterator[str]:
    """What people, models and tools wrote is indented, so it cannot pass for a speaker's line."""
    yield "\n\n".join(_opening_blocks(head))
    draft = await anext(drafts, None)
    async for message in messages:
        while draft and _precedes(draft, message):
            yield f"\n\n{_draft_block(draft)}"
            draft = await anext(drafts, None)
        if message.text or not message.draft_version:
            yield f"\n\n{_message_block(message)}"
        if draft and draft.version == message.draft_version:
            yield f"\n\n{_draft_block(draft)}"
            draft = await anext(drafts, None)
    while draft:
        yield f"\n\n{_draft_block(draft)}"
        draft = await anext(drafts, None)
    yield "\n"


def _opening_blocks(transcript: Transcript) -> list[str]:
    blocks = [f"Conversation: {transcript.task}" if transcript.task else "Conversation"]
    parts = [("Inputs", transcript.inputs), (_of("Facts", transcript.current_task), transcript.facts)]
    for heading, values in (*parts, *((_of("Facts", task.name), task.facts) for task in transcript.other_tasks)):
        if values:
            blocks.append(_block(heading, "\n".join(f"{name}: {_shown(value)}" for name, value in values.items())))
    if summary := transcript.summary:
        blocks += [
            _block(f"Summary of {summary.messages} messages: {part}", text) for part, text in summary.parts.items()
        ]
    return blocks


def _of(heading: str, task: str | None) -> str:
    return f"{heading} (task: {task})" if task else heading


def _precedes(draft: TranscriptDraft, message: TranscriptMessage) -> bool:
    if message.draft_version:
        return draft.version < message.draft_version
    return draft.author == "user" and bool(
        draft.created_at and message.created_at and draft.created_at < message.created_at
    )


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    if isinstance(value, str):
        return "(an image)" if value.startswith("data:image/") else value
    return jsontext.spaced(value)


def _message_block(message: TranscriptMessage) -> str:
    if message.role == "tool":
        return _block(f"Tool {message.tool}: {message.status}", message.text, message.created_at)
    speaker = _of(message.role.capitalize(), message.task) + (f" (action: {message.action})" if message.action else "")
    lines, ran, proposed = [message.text], message.arguments or {}, message.proposed_arguments
    lines += [*(f"Attached: {file.name}" for file in message.attachments), *map(_source_line, message.sources)]
    if message.tool:
        lines.append(f"Proposed: {message.tool} {_shown(ran if proposed is None else proposed)}")
        lines += [] if proposed is None else [f"Edited by the approver to: {_shown(ran)}"]
    return _block(speaker, "\n".join(filter(None, lines)), message.created_at)


def _source_line(source: TranscriptSource) -> str:
    page = f"(page {source.page})" if source.page else None
    return " ".join(filter(None, ("Source:", source.title, page, source.url)))


def _draft_block(draft: TranscriptDraft) -> str:
    sources = "\n".join(map(_source_line, draft.sources))
    text = "\n\n".join(filter(None, (draft.title, draft.text, sources)))
    block = _block(f"Draft {draft.version}, by the {draft.author}", text, draft.created_at)
    return f"{block}\n\n{_block(f'Data of draft {draft.version}', _shown(draft.data))}" if draft.data else block


def _block(heading: str, text: str, moment: datetime | None = None) -> str:
    heading = " ".join(heading.split()) + (f" [{moment:%Y-%m-%d %H:%M} UTC]" if moment else "")
    block = "\n".join([heading, *(line and f"    {line}" for line in text.splitlines())])
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", block)  # Terminal control characters.
