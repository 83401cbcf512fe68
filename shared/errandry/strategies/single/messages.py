"""The history as messages to the model, with the assistant's turns in the tagged format."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from errandry.conversation.call_results import describe_result, edit_note_between
from errandry.conversation.calls import PromptMessage
from errandry.conversation.context import CurrentDraft, Entry
from errandry.conversation.history import START
from errandry.conversation.inbox import has_question, is_late
from errandry.conversation.labels import OUTCOME, Labelled, incoming
from errandry.formats import jsontext
from errandry.replies.tags import vocabulary as tag
from errandry.replies.tags.writing import TagWriter, escape


def messages(
    entries: Sequence[Entry],
    draft: CurrentDraft | None = None,
    staff_tools: Container[str] = (),
    times: Mapping[int, str] = {},
    files: Mapping[int, Sequence[PromptMessage]] = {},
) -> list[PromptMessage]:
    """Shows the assistant's turns in the tagged format, with `draft` in the turn that wrote it.

    An assistant message has a `call` exactly when the next message is that call's result. A result that comes later
    is a labelled text, since providers take only one for a call, and only straight after it. `files` come
    before the message that begins their exchange.
    """
    shown: list[PromptMessage] = []
    for index, entry in enumerate(entries):
        if entry.role in ("user", "event", "agent"):
            shown += files.get(entry.exchange, ())
            shown.append(incoming(replace(entry, text=entry.text or START), times.get(entry.exchange, "")))
        elif entry.role == "assistant":
            shown.append(PromptMessage("assistant", _tagged(entry, draft, staff_tools)))
        elif entry.call is None:
            shown.append(PromptMessage("user", describe_result(entry)))
        elif is_late(entry, entries):
            proposals = (each for each in entries if each.call and each.call.id == entry.call.id)
            parts = (
                f"Its arguments: {jsontext.spaced(entry.call.arguments)}",
                edit_note_between(next(proposals), entry),
            )
            told = "\n".join(filter(None, (*parts, describe_result(entry))))
            shown.append(Labelled("user", told, label=OUTCOME, sent=times.get(entry.exchange, "")))
        else:
            before = entries[index - 1]
            if before.role == "assistant" and before.call and before.call.name == entry.call.name:
                # An approver may have edited the arguments: the model must learn the ones that were used.
                proposal = _tagged(replace(before, call=entry.call), draft, staff_tools)
                shown.pop()
            else:
                proposal = _tagged(Entry("assistant", "", call=entry.call), draft, staff_tools)
            told = "\n".join(filter(None, (edit_note_between(before, entry), describe_result(entry))))
            shown += [PromptMessage("assistant", proposal, entry.call), PromptMessage("tool", told, entry.call)]
    return shown


def tagged_draft(draft: CurrentDraft) -> str:
    parts: list[str] = []
    writer = TagWriter(parts.append)
    if draft.title:
        with writer.title() as write:
            write(draft.title)
    with writer.draft(then_data=draft.data is not None) as write:
        write(draft.text)
    if draft.data is not None:
        writer.data(draft.data)
    return "".join(parts).rstrip()


def _tagged(entry: Entry, draft: CurrentDraft | None, staff_tools: Container[str]) -> str:
    parts: list[str] = []
    writer = TagWriter(parts.append)
    if entry.call and entry.call.name in staff_tools:
        writer.tool(entry.call.name, entry.call.arguments)
        with writer.message() as write:
            write(entry.text)
    elif entry.call:
        writer.tool(entry.call.name, entry.call.arguments, entry.text)
    elif entry.draft_version is None and has_question(entry.text):
        # Which facts were missing is not stored, so only the flag that sums them up is shown.
        parts.append(f"<{tag.ANY_MISSING}>yes</{tag.ANY_MISSING}>\n")
        with writer.question() as write:
            write(entry.text)
    elif entry.text:
        parts.append(escape(entry.text) + "\n")
    if version := entry.draft_version:
        current = draft if draft and draft.version == version else None
        parts.append(tagged_draft(current or CurrentDraft(version, None, f"(Version {version}, since replaced.)")))
    return "".join(parts).rstrip() or "…"
