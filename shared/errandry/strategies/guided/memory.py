"""What passes from turn to turn. It is kept only with an accepted reply: a failed turn's message is read again."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from errandry.conversation.context import Entry
from errandry.conversation.history import OMITTED
from errandry.strategies.guided.slots import Slot
from errandry.strategies.guided.swaps import occurrences, swapped
from errandry.strategies.guided.words import shortened

_KEY = "guided"
_ASKS_PER_FACT = 2
_FACTS_PER_QUESTION = 4
_NOTE_CHARACTERS = 60_000
_RESULT_CHARACTERS = 8000


class Note(BaseModel):
    """Something that the user said before the first draft. `label` names what it answered."""

    text: str
    label: str = ""


class ToolUse(BaseModel):
    """The latest call of one tool. `proposed` differs from `arguments` if the approver edited them."""

    arguments: dict[str, Any]
    proposed: dict[str, Any]
    status: str = "pending"
    result: str = ""


class Memory(BaseModel):
    read_up_to: int = 0
    facts: dict[str, str] = {}
    declined: list[str] = []
    times_asked: dict[str, int] = {}
    waiting_for: list[str] | None = None
    shown_at: dict[str, float] = {}
    """When the question for each slot in `waiting_for` was first shown, as a timestamp."""
    tool: str | None = None
    calls: dict[str, ToolUse] = {}
    notes: list[Note] = []
    has_gaps: bool = False
    transcribed: bool = False

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(state.get(_KEY, {}))
        except ValidationError:
            return cls()  # The history is read again.

    def state(self) -> dict[str, Any]:
        return {_KEY: self.model_dump(exclude_defaults=True)}

    def note(self, text: str, label: str = "") -> None:
        """The first notes and the latest matter most, so the middle gives way."""
        self.notes.append(Note(text=shortened(text, _NOTE_CHARACTERS // 2), label=label))
        while sum(len(note.text) for note in self.notes) > _NOTE_CHARACTERS:
            del self.notes[len(self.notes) // 2]
            self.has_gaps = True

    def replace_in_notes(self, old: str, new: str) -> None:
        """Does nothing unless `old` is there just once: a second one may mean something else."""
        if sum(occurrences(note.text, old) for note in self.notes) == 1:
            for note in self.notes:
                note.text = swapped(note.text, old, new)

    def record_showing(self, reply: Entry | None) -> None:
        if reply and reply.created_at:
            now = reply.created_at.timestamp()
            self.shown_at = {name: self.shown_at.get(name, now) for name in self.waiting_for or ()}

    def record_calls(self, history: Sequence[Entry]) -> None:
        for entry in history:
            if entry.call is None or entry.exchange < self.read_up_to:
                continue
            arguments, earlier = dict(entry.call.arguments), self.calls.pop(entry.call.name, None)
            call = ToolUse(arguments=arguments, proposed=arguments)
            if entry.role == "tool":
                call.proposed = earlier.proposed if earlier else arguments
                call.status, call.result = entry.status or "succeeded", shortened(entry.text, _RESULT_CHARACTERS)
            self.calls[entry.call.name] = call

    def askable(self, missing: Sequence[Slot]) -> list[Slot]:
        """A paragraph is asked for alone, since it often holds the rest. So is a fact that was asked for before."""
        open_slots = (slot for slot in missing if slot.name not in self.declined)
        slots = [slot for slot in open_slots if self.times_asked.get(slot.name, 0) < _ASKS_PER_FACT]
        if passages := [slot for slot in slots if slot.kind == "passage"]:
            return passages[:1]
        return slots[:1] if slots and slots[0].name in self.times_asked else slots[:_FACTS_PER_QUESTION]

    def record_question(self, slots: Sequence[Slot], is_in_vain: bool) -> bool:
        """Says whether it repeats one that got no answer."""
        self.waiting_for = [slot.name for slot in slots]
        is_repeated = is_in_vain and slots[0].name in self.times_asked
        for name in self.waiting_for:
            self.times_asked[name] = self.times_asked.get(name, 1) + is_repeated
        return is_repeated

    @property
    def last_call(self) -> tuple[str, ToolUse] | None:
        return next(reversed(self.calls.items()), None)

    @property
    def written_notes(self) -> str:
        lines = [f"{note.label}: {note.text}" if note.label else note.text for note in self.notes]
        return "\n".join([OMITTED, *lines] if self.has_gaps else lines)
