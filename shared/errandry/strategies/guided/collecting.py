"""Keeps the memory's facts up to date, and makes a tool's arguments of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from errandry.conversation.context import TurnContext
from errandry.strategies.guided.arguments import Signature, coerce, from_draft
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.intake import form_values, make_remark, readable, written
from errandry.strategies.guided.memory import Memory, ToolUse
from errandry.strategies.guided.reading import read
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot, fact_slots, task_stems
from errandry.strategies.guided.swaps import occurrences
from errandry.strategies.guided.words import shortened, spelled_out
from errandry.strategies.values import is_substitute

_FACT_CHARACTERS = 4000


class Collector:
    """`has_learnt` says whether this turn has added or changed a value."""

    def __init__(self, situation: TurnContext, memory: Memory, asker: Asker, language: str) -> None:
        self._situation = situation
        self._memory = memory
        self._asker = asker
        self._language = language
        self._facts = fact_slots(situation.task)
        self.has_learnt = False

    def slots(self, tool: Signature) -> dict[str, Slot]:
        """The slot of each copied parameter. One that bears a fact's name shares that fact's value."""
        facts = {spelled_out(slot.name): slot.name for slot in self._facts}
        return {slot.name: replace(slot, name=facts.get(spelled_out(slot.name), slot.name)) for slot in tool.copied}

    async def learn(self, remarks: Sequence[Remark], tool: Signature | None) -> None:
        """Reads the task's facts, and the arguments of the tool in hand."""
        slots = {slot.name: slot for slot in (*self._facts, *(self.slots(tool).values() if tool else ()))}
        await self._read(list(slots.values()), remarks, self._memory.facts)

    async def look_back(self, tool: Signature) -> None:
        """Arguments that are not among the task's facts may have been given at any time."""
        memory, facts = self._memory, {slot.name for slot in self._facts}
        extra = [slot for slot in self.slots(tool).values() if slot.name not in facts]
        memory.facts = form_values(self._situation, extra) | memory.facts
        remarks = [make_remark(note.text, "", self._language, frozenset()) for note in memory.notes]
        await self._read(extra, readable(remarks), memory.facts, self._facts)

    async def learn_request(self, tool: Signature, message: str) -> None:
        """What a request for a tool names replaces what that tool was given before."""
        await self._read(list(self.slots(tool).values()), [make_remark(message, "", self._language, frozenset())], {})

    def take_edits(self, call: ToolUse) -> None:
        """What the approver changed replaces what the user said, in the facts and, where it is plain, in the notes."""
        memory, facts = self._memory, {spelled_out(slot.name): slot.name for slot in self._facts}
        for key in {**call.proposed, **call.arguments}:
            if (value := call.arguments.get(key)) == call.proposed.get(key):
                continue
            name, new = facts.get(spelled_out(key), key), "" if value is None else written(value)
            old = memory.facts.pop(name, "")
            if new:
                memory.facts[name] = new
            elif name not in memory.declined:
                memory.declined.append(name)
            if old and new and old not in memory.facts.values():
                proposed = written(call.proposed.get(key, ""))
                memory.replace_in_notes(proposed if proposed and occurrences(old, proposed) else old, new)
            memory.note(f"{spelled_out(key)} {new or 'none'}", "Corrected")

    async def arguments(self, tool: Signature, message: str) -> tuple[dict[str, Any], dict[str, str]]:
        """Those that the schema accepts one by one, and the words of those it refuses. A required one may be absent."""
        situation, facts, slots = self._situation, self._memory.facts, self.slots(tool)
        values = {
            key: coerce(slot, facts[slot.name], situation, self._language)
            for key, slot in slots.items()
            if slot.name in facts
        }
        for slot in tool.written:
            offers = [each for each in (from_draft(slot, situation), facts.get(slot.name)) if each is not None]
            values[slot.name] = next(filter(partial(tool.accepts, slot.name), offers), offers[-1] if offers else None)
        # The model writes only what code found no value for. A value that the schema refuses is the user's to change.
        unwritten = [slot.name for slot in tool.written if slot.name in tool.required]
        unwritten += [key for key, slot in slots.items() if slot.name in facts and slot.kind == "text"]
        nested = {slot.name for slot in tool.written if slot.schema.get("type") in ("object", "array")}
        if unwritten := [key for key in unwritten if values[key] is None or key in nested]:
            notes = f"{self._memory.written_notes}\n{message if situation.draft else ''}".strip()
            composed = await self._asker.compose(tool.tool, tool.part(unwritten), notes)
            for key in unwritten:
                is_swapped = is_substitute(composed.get(key), notes, partial(tool.accepts, key))
                values[key] = None if is_swapped else composed.get(key)
        arguments = {key: value for key, value in values.items() if tool.accepts(key, value)}
        said = {key: facts.get(slots[key].name if key in slots else key) for key in values}
        refused = (key for key, value in values.items() if key not in arguments and value not in (None, ""))
        return arguments, {key: said[key] or written(values[key]) for key in refused}

    async def _read(
        self, slots: Sequence[Slot], remarks: Sequence[Remark], known: Mapping[str, str], settled: Sequence[Slot] = ()
    ) -> None:
        memory, task = self._memory, self._situation.task
        if not slots or not remarks:
            return
        reading = await read(self._asker, task.definition_for_system, slots, remarks, known, task_stems(task), settled)
        values = {name: shortened(value, _FACT_CHARACTERS) for name, value in reading.values.items()}
        self.has_learnt |= any(memory.facts.get(name) != value for name, value in values.items())
        memory.facts.update(values)
        memory.declined = [name for name in dict.fromkeys([*memory.declined, *reading.declined]) if name not in values]
