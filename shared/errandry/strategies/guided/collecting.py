"""Keeps the memory's values up to date, and makes a tool's arguments of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import Model
from errandry.conversation.clock import remembering
from errandry.conversation.context import Entry, ToolSpec, TurnContext
from errandry.strategies.guided.intake import label
from errandry.strategies.guided.memory import Memory, ToolUse
from errandry.strategies.reading.checks import Reading, exact_value, written
from errandry.strategies.reading.facts import read_facts
from errandry.strategies.reading.quotes import find_quote
from errandry.tasks.facts import Fact, name_key, parameter_facts, task_facts
from errandry.tasks.forms import split_inputs


class Collector:
    """`has_learnt` says whether this turn has added or changed a value."""

    def __init__(self, context: TurnContext, model: Model, memory: Memory, language: str | None) -> None:
        self._context = context
        self._model = model
        self._memory = memory
        self._language = language
        self.facts = task_facts(context.task, context.tools)
        self.has_learnt = False
        self._given: set[str] = set()

    def take_given(self, values: Mapping[str, Any]) -> None:
        """Takes values that were given exactly. Nothing that this turn reads changes them."""
        self._given.update(values)
        for name, value in values.items():
            self.has_learnt |= self._memory.facts.get(name) != value
            self._memory.take(name, Reading(value))

    def parameters(self, tool: ToolSpec) -> dict[str, Fact]:
        """A tool's parameters, by name. One that has a fact's name shares that fact's value and its question."""
        facts = {name_key(fact.name): fact for fact in self.facts}
        return {
            each.name: replace(facts.get(name_key(each.name), each), schema=each.schema, required=each.required)
            for each in parameter_facts(tool)
        }

    def wanted(self, tool: ToolSpec | None) -> list[Fact]:
        """The task's facts, then the other parameters of `tool` that a user can give."""
        own = {fact.name for fact in self.facts}
        extra = [fact for fact in self.parameters(tool).values() if fact.name not in own] if tool else []
        return [*self.facts, *(fact for fact in extra if "const" not in fact.schema)]

    async def learn(self, talk: Sequence[Entry], facts: Sequence[Fact]) -> None:
        facts = [fact for fact in facts if fact.name not in self._given]
        readings = await read_facts(self._model, self._dated, facts, talk, self._language, self._memory.facts)
        for fact in facts:
            reading = readings.get(fact.name)
            if not reading or (reading.status == "doubtful" and reading.value == self._memory.refused.get(fact.name)):
                continue
            # Another form of the user's words can be what a tool wants. Elsewhere it is the model's own idea.
            if not _is_reworded(fact, reading, talk) or self._is_wanted_by_a_tool(fact):
                self._memory.take(fact.name, reading)
                self.has_learnt = True

    async def read_form(self, facts: Sequence[Fact]) -> list[Entry]:
        """Takes the fields that have a fact's name or description, and returns the others as messages to read."""
        task, unread = self._context.task, []
        fields = [field for shown in task.task_displayed_data for field in shown.json_input]
        texts = split_inputs(task, self._context.inputs)[0]
        for name, value in self._context.inputs.items():
            keys = {name_key(name), *(name_key(f.description_for_system) for f in fields if f.input_name == name)}
            fact = next((fact for fact in facts if {name_key(fact.name), name_key(fact.description)} & keys), None)
            if name not in texts:
                self._memory.declined += [fact.name] if fact else []
            elif fact is None or "\n" in written(value):
                unread.append(Entry("user", f"{label(name)}: {written(value)}"))
            if fact and name in texts and fact.name not in self._memory.facts:
                await self._convert(fact, value)
        return unread

    async def read_files(self, messages: Sequence[Entry], facts: Sequence[Fact], is_first: bool) -> None:
        """The files of these messages may give what is still missing. They change nothing that the user has said.

        A task's first reading also takes the files that came before any of an assistant's tasks was asked for.
        """
        messages = [*(entry for entry in self._context.others if is_first and entry.task is None), *messages]
        memory, sent = self._memory, {entry.exchange: entry for entry in messages if entry.role == "user"}
        files = [each for each in self._context.excerpts if each.text]
        if talk := [replace(sent[each.exchange], text=each.text) for each in files if each.exchange in sent]:
            settled = {*memory.facts, *memory.unsure, *memory.declined}
            await self.learn(talk, [fact for fact in facts if fact.name not in settled])

    async def look_back(self, tool: ToolSpec, message: str) -> None:
        """The parameters that are not among the task's facts may have been given at any time."""
        extra = self.wanted(tool)[len(self.facts) :]
        await self.read_form(extra)
        texts = [self._memory.written_notes(), message if self._context.draft else ""]
        await self.learn([Entry("user", text) for text in texts], extra)

    async def retype(self) -> None:
        """Reads again each stored value that does not fit: the first release stored the user's words."""
        for fact in self.facts:
            if fact.name in self._memory.facts and not fact.fits(self._memory.facts[fact.name]):
                await self._convert(fact, self._memory.facts.pop(fact.name))

    def take_call(self, tool: ToolSpec, call: ToolUse) -> None:
        """The arguments that were approved, with the approver's edits, replace what the user said."""
        memory, own = self._memory, {fact.name: fact for fact in self.facts}
        for key, parameter in self.parameters(tool).items():
            name, is_edited = parameter.name, call.arguments.get(key) != call.proposed.get(key)
            if key in call.arguments and (
                is_edited or name in memory.unsure or (name in own and name not in memory.facts)
            ):
                value = call.arguments[key]
                memory.take(name, exact_value(own.get(name, parameter), value, None) or Reading(value, "unfit"))
            elif is_edited:
                memory.facts.pop(name, None)
                memory.declined.append(name)

    async def arguments(self, tool: ToolSpec) -> dict[str, Any]:
        """Those that have a value that fits. A value that the model worked out counts if the user will approve it."""
        memory, arguments = self._memory, {}
        for key, fact in self.parameters(tool).items():
            if "const" in fact.schema:
                arguments[key] = fact.schema["const"]
            elif fact.name in memory.facts:
                value = memory.facts[fact.name]
                if (reading := await self._as_value(fact, value) or Reading(value, "unfit")).status == "sure":
                    arguments[key] = reading.value
                else:
                    memory.take(fact.name, reading)
            elif self.is_left_to_approval(fact, tool):
                arguments[key] = memory.unsure[fact.name].value
        return arguments

    def is_left_to_approval(self, fact: Fact, tool: ToolSpec) -> bool:
        """Whether the proposal itself can ask the user about a doubtful value."""
        reading = self._memory.unsure.get(fact.name)
        if reading is None or reading.status != "doubtful" or reading.is_disputed:
            return False
        parameter = next((each for each in self.parameters(tool).values() if each.name == fact.name), None)
        return tool.needs_consent and tool.approver == "user" and bool(parameter and parameter.fits(reading.value))

    @property
    def _dated(self) -> TurnContext:
        return remembering(self._context, ((note.text, note.sent_at) for note in self._memory.notes))

    def _is_wanted_by_a_tool(self, fact: Fact) -> bool:
        names = (each.name for tool in self._context.tools for each in self.parameters(tool).values())
        return fact.name in names and fact.name not in self._memory.facts

    async def _convert(self, fact: Fact, given: Any) -> None:
        self._memory.take(fact.name, await self._as_value(fact, given) or Reading(written(given), "unfit"))

    async def _as_value(self, fact: Fact, given: Any) -> Reading | None:
        if reading := exact_value(fact, given, self._language):
            return reading
        talk = [Entry("assistant", fact.description), Entry("user", written(given))]
        return (await read_facts(self._model, self._dated, [fact], talk, self._language)).get(fact.name)


def _is_reworded(fact: Fact, reading: Reading, talk: Sequence[Entry]) -> bool:
    is_free_text = fact.type == "text" and not fact.choices and not written(reading.value).isdigit()
    is_offered = is_free_text and reading.status == "doubtful" and not reading.is_disputed
    return is_offered and not find_quote(written(reading.value), [entry.text for entry in talk])
