"""Turns what is new since the last accepted reply, the form and the user's messages, into remarks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from errandry.conversation.context import APP_CONTEXT, Entry, TurnContext
from errandry.conversation.history import is_early
from errandry.formats.languages import detect
from errandry.strategies.guided import cues
from errandry.strategies.guided.memory import Memory
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot, fact_slots
from errandry.strategies.guided.swaps import swap_in, swapped
from errandry.strategies.guided.words import sentences, shortened, spelled_out, stems
from errandry.tasks.forms import split_inputs
from errandry.tasks.model import Task

READ_CHARACTERS = 12_000
"""Facts are looked for in the start and the end of a longer message. The draft is written from all that fits."""

_UNREAD_MESSAGES = 40
_PICTURES = stems("image picture photo photograph screenshot imagen foto")


def told_language(situation: TurnContext) -> str | None:
    """The conversation's language, once something has told it."""
    if situation.language:
        return situation.language
    typed = [entry.text for entry in situation.history if entry.role == "user" and not entry.action]
    fields = [value for value in split_inputs(situation.task, situation.inputs)[0].values() if isinstance(value, str)]
    greetings = {"bonjour": "fr", "bonsoir": "fr", "salut": "fr", "hola": "es", "buenas": "es"}
    text = "\n".join((*typed, *fields))
    return detect(text) or situation.user.language or greetings.get(text.lower().strip("¡!. \n"))


def take_in(situation: TurnContext, memory: Memory, language: str) -> list[Remark]:
    """Notes down what is new, and returns what of it is still to be read for facts."""
    remarks = list(_form(situation, memory, language)) if memory.read_up_to == 0 else []
    label = spelled_out(APP_CONTEXT).capitalize()
    memory.notes = [note for note in memory.notes if note.label != label]
    if APP_CONTEXT in situation.inputs:
        memory.note(situation.inputs[APP_CONTEXT], label)
    question, is_drafted = "", situation.draft is not None and memory.read_up_to > 0
    memory.record_showing(_last_reply(situation.history))
    memory.has_gaps |= any(entry.exchange > memory.read_up_to + 1 for entry in situation.history[:1])
    for entry in situation.history:
        is_new = entry.exchange > memory.read_up_to
        if entry.role == "assistant":
            question, is_drafted = entry.text, is_drafted or entry.draft_version is not None
        elif entry.role == "user" and is_new and entry.text.strip():
            seen = [name for name in memory.waiting_for or () if not is_early(entry, memory.shown_at.get(name))]
            asked = None if memory.waiting_for is None else frozenset(seen)
            remark = make_remark(entry.text, "" if memory.waiting_for and not seen else question, language, asked)
            remarks.append(remark)
            memory.transcribed |= entry.transcribed
            if not is_drafted and not _is_chatter(remark):
                _note_down(memory, entry.text.strip(), _label(situation.task, remark), language)
    memory.record_calls(situation.history)
    memory.read_up_to = max([memory.read_up_to, 1, *(entry.exchange for entry in situation.history)])
    return readable(remarks)


def is_unprompted(history: Sequence[Entry]) -> bool:
    """Whether the latest message was sent before the latest reply, or the call that it repeats, was first shown."""
    first = None
    for entry in (entry for entry in reversed(history) if entry.role == "assistant"):
        if first and (entry.text, entry.call and entry.call.arguments) != (
            first.text,
            first.call and first.call.arguments,
        ):
            break
        first = entry
    return bool(first and first.created_at and is_early(history[-1], first.created_at.timestamp()))


def _last_reply(history: Sequence[Entry]) -> Entry | None:
    return next((entry for entry in reversed(history) if entry.role == "assistant"), None)


def readable(remarks: Sequence[Remark]) -> list[Remark]:
    """The latest remarks, up to what can be read without holding up other turns."""
    latest = remarks[-_UNREAD_MESSAGES:]
    sizes = list(accumulate(len(remark.text) for remark in reversed(latest)))
    return list(latest[sum(size > 2 * READ_CHARACTERS for size in sizes) :])


def make_remark(text: str, question: str, language: str, asked: frozenset[str] | None = None) -> Remark:
    return Remark(shortened(text.strip(), READ_CHARACTERS), shortened(question, 600), language.partition("-")[0], asked)


def form_values(situation: TurnContext, slots: Sequence[Slot]) -> dict[str, str]:
    """The slots that a form field settles by its name or its description."""
    texts, images = split_inputs(situation.task, situation.inputs)
    values = {slot.name: "(attached)" for slot in slots if images and slot.own & _PICTURES}
    for name, value in texts.items():
        if slot := _settled(situation.task, name, slots):
            values[slot.name] = written(value)
    return values


def _form(situation: TurnContext, memory: Memory, language: str) -> Iterator[Remark]:
    task = situation.task
    memory.facts.update(form_values(situation, fact_slots(task)))
    for name, value in split_inputs(task, situation.inputs)[0].items():
        memory.note(written(value), spelled_out(name).capitalize())
        slot = _settled(task, name, fact_slots(task))
        if slot is None or slot.kind == "passage":
            yield replace(make_remark(written(value), "", language, frozenset()), from_form=True)


def _settled(task: Task, name: str, slots: Sequence[Slot]) -> Slot | None:
    descriptions = {
        field.description_for_system.casefold()
        for shown in task.task_displayed_data
        for field in shown.json_input
        if field.input_name == name
    }
    for slot in slots:
        if spelled_out(slot.name) == spelled_out(name) or slot.description.casefold() in descriptions:
            return slot
    return None


def written(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {written(each)}" for name, each in value.items())
    return ", ".join(map(written, value)) if isinstance(value, list) else str(value).strip()


def _note_down(memory: Memory, text: str, label: str, language: str) -> None:
    """A closing "make that Thursday" is made in the notes, since a small model that reads both days keeps the first."""
    last = sentences(text[-READ_CHARACTERS:])[-1]
    earlier = shortened(memory.written_notes, READ_CHARACTERS)
    if earlier and (swap := swap_in(earlier, make_remark(last, "", language))):
        for note in memory.notes:
            note.text = swapped(note.text, *swap)
        text = text.removesuffix(last).strip()
    if text:
        memory.note(text, label)


def _is_chatter(remark: Remark) -> bool:
    is_refusal = bool(remark.question) and len(remark.words) <= 8 and cues.declines(remark.text)
    return cues.greets(remark.text) or cues.thanks(remark.text) or is_refusal


def _label(task: Task, remark: Remark) -> str:
    """A bare "Friday" means nothing in the notes without what it answered."""
    asked = [slot.name for slot in fact_slots(task) if remark.asks_for(slot)]
    names = asked or list(remark.asked or ())
    is_answer = len(names) == 1 and not cues.corrects(remark.text)
    return spelled_out(names[0]).capitalize() if is_answer else ""
