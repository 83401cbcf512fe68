"""Keeps the memory's facts up to date, and makes a tool's arguments of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from errandry.situation import Situation
from errandry.strategies.guided.arguments import Signature, coerce, from_draft
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.intake import form_values, make_remark, readable
from errandry.strategies.guided.memory import Memory
from errandry.strategies.guided.reading import read
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot, fact_slots, task_stems
from errandry.strategies.guided.words import shortened, spelled_out

_FACT_CHARACTERS = 4000


class Collector:
    """`has_learnt` says whether this turn has added or changed a value."""

    def __init__(self, situation: Situation, memory: Memory, asker: Asker, language: str) -> None:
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

    async def arguments(self, tool: Signature, message: str) -> dict[str, Any]:
        """Those that the schema accepts one by one. A required one may be absent."""
        situation, facts, slots = self._situation, self._memory.facts, self.slots(tool)
        values = {
            key: coerce(slot, facts[slot.name], situation, self._language)
            for key, slot in slots.items()
            if slot.name in facts
        }
        values |= {slot.name: from_draft(slot, situation) or facts.get(slot.name) for slot in tool.written}
        arguments = {key: value for key, value in values.items() if tool.accepts(key, value)}
        # What the user gave, but code could not put in the schema's form, is left to the model too.
        unwritten = [slot.name for slot in tool.written if slot.name in tool.required]
        unwritten += [key for key, slot in slots.items() if slot.name in facts and slot.kind == "text"]
        if unwritten := [key for key in unwritten if key not in arguments]:
            notes = f"{self._memory.written_notes}\n{message if situation.draft else ''}".strip()
            composed = await self._asker.compose(tool.tool, tool.part(unwritten), notes)
            arguments |= {key: composed[key] for key in unwritten if tool.accepts(key, composed.get(key))}
        return arguments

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
