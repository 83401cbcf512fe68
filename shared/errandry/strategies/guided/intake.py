"""Notes down what is new since the last accepted reply: the form, the user's messages and the tool calls."""

from collections.abc import Sequence
from dataclasses import replace

from errandry.conversation.context import APP_CONTEXT, Entry, TurnContext
from errandry.conversation.given_facts import without_lines
from errandry.conversation.inbox import is_early, last_reply
from errandry.strategies.guided.memory import Memory
from errandry.strategies.reading.checks import written
from errandry.tasks.forms import split_inputs


def take_in(context: TurnContext, memory: Memory) -> list[Entry]:
    """Returns the unread messages, each after the reply that it answers, if the user had seen that."""
    if memory.read_up_to == 0:
        for name, value in split_inputs(context.task, context.inputs)[0].items():
            memory.note(written(value), label(name))
    memory.notes = [note for note in memory.notes if note.label != label(APP_CONTEXT)]
    if APP_CONTEXT in context.inputs:
        memory.note(context.inputs[APP_CONTEXT], label(APP_CONTEXT))
    if (last := last_reply(context.history)) and last.created_at:
        shown_at = last.created_at.timestamp()
        memory.shown_at = {name: memory.shown_at.get(name, shown_at) for name in memory.waiting_for or ()}
    if not context.assistant:  # There, the exchanges in between are other tasks'.
        memory.has_gaps |= any(entry.exchange > memory.read_up_to + 1 for entry in context.history[:1])
    unread: list[Entry] = []
    reply, is_drafted = None, context.draft is not None and memory.read_up_to > 0
    for entry in context.history:
        if entry.role == "assistant":
            reply, is_drafted = entry, is_drafted or entry.draft_version is not None
        elif entry.role == "agent":
            reply = entry
        elif entry.role == "user" and entry.exchange > memory.read_up_to and entry.text.strip():
            follows_colleague = reply is not None and reply.role == "agent"
            asked = [] if follows_colleague else seen_questions(entry, memory)
            if reply and (asked or follows_colleague or not memory.waiting_for):
                unread.append(replace(reply, role="assistant"))
            if not entry.action:
                unread.append(entry := without_lines(entry))
            reply = None
            memory.transcribed |= entry.transcribed
            if not is_drafted:
                # A bare "Friday" means nothing in the notes without what it answered.
                sent_at = entry.created_at.timestamp() if entry.created_at else None
                is_answer = len(asked) == 1 and asked[0] not in entry.facts
                if entry.text.strip():
                    memory.note(entry.text.strip(), label(asked[0]) if is_answer else "", sent_at)
                for name, value in entry.facts.items():
                    memory.note(written(value), label(name))
    memory.record_calls(context.history)
    memory.read_up_to = max([memory.read_up_to, 1, *(entry.exchange for entry in context.history)])
    return unread


def seen_questions(message: Entry, memory: Memory) -> list[str]:
    """The facts that had been asked for when `message` was sent."""
    return [name for name in memory.waiting_for or () if not is_early(message, memory.shown_at.get(name))]


def is_unprompted(message: Entry, history: Sequence[Entry]) -> bool:
    """Whether `message` was sent before the latest reply, or the call that it repeats, was first shown."""

    def content(entry: Entry) -> object:
        return (entry.call.name, entry.call.arguments) if entry.call else entry.text

    first = None
    for entry in (entry for entry in reversed(history) if entry.role == "assistant"):
        if first and content(entry) != content(first):
            break
        first = entry
    return bool(first and first.created_at and is_early(message, first.created_at.timestamp()))


def label(name: str) -> str:
    return name.replace("_", " ").capitalize()
