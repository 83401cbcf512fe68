"""One turn's branches: ask, propose a tool, draft, edit or just reply."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from errandry.calls import Model
from errandry.schemas import argument_fault
from errandry.situation import Draft, Ending, Output, Situation
from errandry.strategies.guided import cues
from errandry.strategies.guided.arguments import Signature, coerce, from_draft
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.drafting import Drafter, Finish
from errandry.strategies.guided.intake import form_values, make_remark, take_in, told_language
from errandry.strategies.guided.memory import Call, Memory
from errandry.strategies.guided.phrases import Voice
from errandry.strategies.guided.reading import read
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot, fact_slots, task_stems
from errandry.strategies.guided.toolchoice import Tools
from errandry.strategies.guided.words import shortened, spelled_out
from errandry.tags.writing import TagWriter

_ASKS_PER_FACT = 2
_FACTS_PER_QUESTION = 4
_FACT_CHARACTERS = 4000
_QUOTED_CHARACTERS = 300


async def answer(situation: Situation, model: Model, output: Output) -> Ending:
    writer = TagWriter(output.write)
    language = told_language(situation)
    if language and not situation.language:
        writer.language(language)
    memory = Memory.of(situation.state)
    finish = await _Turn(situation, model, writer, memory, language or "en").take()
    return Ending(finish, {**situation.state, **memory.state()})


class _Turn:
    def __init__(self, situation: Situation, model: Model, writer: TagWriter, memory: Memory, language: str) -> None:
        self.situation = situation
        self.writer = writer
        self.memory = memory
        self.language = language
        self.asker = Asker(model, situation)
        self.voice = Voice(self.asker, language)
        self.drafter = Drafter(model, situation, memory, writer, language)
        self.tools = Tools(situation, memory, self.asker)
        self.facts = fact_slots(situation.task)
        self.remarks = take_in(situation, memory, language)
        self.latest = next((entry for entry in reversed(situation.history) if entry.role == "user"), None)
        self.message = self.latest.text if self.latest else ""
        self.has_learnt = False

    async def take(self) -> Finish:
        self.memory.waiting_for = []
        last_call = self.memory.last_call
        if last_call and self.situation.history[-1].role == "tool":
            return await self.after_call(*last_call)
        if self.memory.tool and cues.goes_without(self.message):
            self.memory.calls[self.memory.tool] = Call(arguments={}, proposed={}, status="denied")
            self.memory.tool = None
            return await (self.say("listening") if self.situation.draft else self.drafter.draft())
        if self.situation.draft and not self.memory.tool:
            return await self.after_draft(self.situation.draft)
        await self.learn(self.remarks)
        if last_call and last_call[1].status != "succeeded" and not self.memory.tool:
            return await self.after_setback(*last_call)
        return await self.advance()

    async def advance(self) -> Finish:
        """Asks for what is missing, else proposes a tool, else drafts."""
        settled = {*self.memory.facts, *self.memory.declined}
        missing = [slot for slot in self.facts if slot.name not in settled and not self.situation.draft]
        if askable := self.askable(missing):
            return await self.ask(askable)
        if not self.memory.notes and not self.situation.inputs and cues.greets(self.message):
            return await self.say("listening")
        tool = self.tools.signatures.get(self.memory.tool or "") or await self.tools.before_draft()
        if tool:
            return await self.propose(tool)
        self.memory.tool = None
        return await self.drafter.draft()

    async def after_call(self, name: str, call: Call) -> Finish:
        draft, quoted = self.situation.draft, shortened(call.result.strip(), _QUOTED_CHARACTERS) or "-"
        if call.status == "denied" and call.result.strip() and name in self.tools.signatures:
            await self.learn([make_remark(call.result, "", self.language, frozenset())])
            if self.has_learnt:
                self.memory.note(call.result)
                return await self.propose(self.tools.signatures[name])
        if call.status != "succeeded":
            return await self.say(call.status if call.status in ("failed", "unknown") else "not_run", name, quoted)
        if call.arguments != call.proposed:
            edited = {key: str(value) for key, value in call.arguments.items() if call.proposed.get(key) != value}
            self.memory.facts.update(edited)
            self.memory.note("; ".join(f"{spelled_out(key)} {value}" for key, value in edited.items()), "Corrected")
        if draft is None:
            return await self.advance()
        if draft.text in call.proposed.values() or (name in self.tools.signatures and self.tools.needs_draft(name)):
            return await self.say("done", name, quoted)
        return await self.drafter.edit(draft, make_remark(self.message, "", self.language), call.result)

    async def after_setback(self, name: str, call: Call) -> Finish:
        """The last call was refused, failed or went unanswered, and the user has written since."""
        tool = self.tools.signatures.get(name)
        if tool and self.has_learnt:
            return await self.propose(tool)
        if tool is None or cues.goes_without(self.message) or cues.wants_text(self.message):
            return await self.advance()
        if cues.agrees(self.message):
            return await self.propose(tool, "propose_again" if call.status in ("superseded", "pending") else "propose")
        if cues.refuses(self.message) or cues.thanks(self.message):
            return await self.say("unknown" if call.status == "unknown" else "not_run", name)
        if len(self.tools.signatures) > 1 and (other := await self.tools.asked_for(self.message)):
            return await self.propose(other)
        return await self.reply()

    async def after_draft(self, draft: Draft) -> Finish:
        name, call = self.memory.last_call or ("", None)
        used = self.tools.signatures.get(name)
        if not self.message.strip():
            return await self.say("listening")
        if self.latest and not self.latest.action:
            is_open = used and call and call.status != "succeeded"
            if used and is_open and cues.agrees(self.message) and not cues.thanks(self.message):
                return await self.propose(used)
            if cues.thanks(self.message) or cues.greets(self.message):
                return await self.say("welcome" if cues.thanks(self.message) else "listening")
            if used and (is_open or not self.tools.needs_draft(name)) and cues.corrects(self.message):
                await self.learn(self.remarks, corrections_only=True)
                if self.has_learnt:
                    return await self.propose(used)
            if tool := await self.tools.asked_for(self.message):
                return await self.propose(tool)
            if cues.inquires(self.message) and not cues.suggests(self.message):
                return await self.reply()
        return await self.drafter.edit(draft, make_remark(self.message, "", self.language))

    async def learn(self, remarks: Sequence[Remark], corrections_only: bool = False) -> None:
        """Reads the task's facts, and the arguments of the tool in hand."""
        name = self.memory.tool or next(reversed(self.memory.calls), "")
        tool = self.tools.signatures.get(name)
        slots = {spelled_out(slot.name): slot for slot in self.facts}
        for slot in tool.copied if tool else ():
            key = spelled_out(slot.name)
            slots[key] = replace(slot, name=slots[key].name) if key in slots else slot
        wanted = list(slots.values())
        if corrections_only:
            wanted = [slot for slot in wanted if slot.name in self.memory.facts or slot.kind != "text"]
        await self.read(wanted, remarks)

    async def read(self, slots: Sequence[Slot], remarks: Sequence[Remark], taken: Sequence[Slot] = ()) -> None:
        memory, task = self.memory, self.situation.task
        if not slots or not remarks:
            return
        reading = await read(
            self.asker, task.definition_for_system, slots, remarks, memory.facts, task_stems(task), taken
        )
        values = {name: shortened(value, _FACT_CHARACTERS) for name, value in reading.values.items()}
        self.has_learnt |= any(memory.facts.get(name) != value for name, value in values.items())
        memory.facts.update(values)
        memory.declined = [name for name in dict.fromkeys([*memory.declined, *reading.declined]) if name not in values]

    def askable(self, missing: Sequence[Slot]) -> list[Slot]:
        """A paragraph is asked for alone, since it often holds the rest. So is a fact that was asked for in vain."""
        asked = self.memory.times_asked
        slots = [slot for slot in missing if asked.get(slot.name, 0) < _ASKS_PER_FACT]
        if passages := [slot for slot in slots if slot.kind == "passage"]:
            return passages[:1]
        return slots[:1] if slots and asked.get(slots[0].name) else slots[:_FACTS_PER_QUESTION]

    async def ask(self, slots: Sequence[Slot]) -> Finish:
        memory = self.memory
        missing = {
            info.tag: info.info_name not in (*memory.facts, *memory.declined)
            for info in self.situation.task.infos_to_extract
        }
        is_aside = not self.has_learnt and cues.inquires(self.message) and self.remarks and self.remarks[-1].asked
        aside = await self.drafter.reply(self.message) if is_aside else ""
        is_chatter = cues.greets(self.message) or not self.message
        again = bool(memory.times_asked.get(slots[0].name)) and not (self.has_learnt or is_aside or is_chatter)
        question = await self.voice.ask(slots, again)
        for slot in slots:
            # A question that was answered in part, or put off, was not asked in vain.
            times = memory.times_asked.get(slot.name, 0)
            memory.times_asked[slot.name] = times + 1 if again else max(times, 1)
        memory.waiting_for = [slot.name for slot in slots]
        if any(missing.values()):
            self.writer.flags(missing)
        with self.writer.question() as write:
            write(f"{aside}\n\n{question}".strip())
        return "stop"

    async def propose(self, tool: Signature, phrase: str = "propose") -> Finish:
        name, memory = tool.tool.name, self.memory
        facts = {spelled_out(slot.name): slot.name for slot in self.facts}
        slots = {slot.name: replace(slot, name=facts.get(spelled_out(slot.name), slot.name)) for slot in tool.copied}
        if memory.tool != name and (name not in memory.calls or not self.has_learnt):
            await self.read_arguments(list(slots.values()))
        arguments: dict[str, Any] = {}
        for key, slot in slots.items():
            text = memory.facts.get(slot.name)
            if text and tool.accepts(key, value := coerce(slot, text, self.situation, self.language)):
                arguments[key] = value
        for slot in tool.written:
            text = memory.facts.get(slot.name)
            if tool.accepts(slot.name, value := from_draft(slot, self.situation) or text):
                arguments[slot.name] = value
        unwritten = [slot.name for slot in tool.written if slot.name in tool.required]
        # What the user gave, but code could not put in the schema's form, is left to the model too.
        unwritten += [key for key, slot in slots.items() if slot.name in memory.facts and slot.kind == "text"]
        if unwritten := [key for key in unwritten if key not in arguments]:
            notes = f"{memory.written_notes}\n{self.message if self.situation.draft else ''}".strip()
            composed = await self.asker.compose(tool.tool, tool.part(unwritten), notes)
            arguments |= {key: composed[key] for key in unwritten if tool.accepts(key, composed.get(key))}
        if argument_fault(tool.tool.parameters, arguments):
            absent = [
                slots.get(slot.name, slot) for slot in (*tool.copied, *tool.written) if slot.name not in arguments
            ]
            return await self.ask_for_arguments(tool, absent)
        memory.tool = None
        shown = ", ".join(f"{spelled_out(key)}: {shortened(str(value), 80)}" for key, value in arguments.items())
        self.writer.tool(name, arguments, await self.voice.say(phrase, f"{name} ({shown})" if shown else name))
        return "stop"

    async def read_arguments(self, slots: Sequence[Slot]) -> None:
        """Arguments that are not among the task's facts may have been given at any time."""
        facts = {slot.name for slot in self.facts}
        extra = [slot for slot in slots if slot.name not in facts]
        self.memory.facts = form_values(self.situation, extra) | self.memory.facts
        texts = [note.text for note in self.memory.notes] + ([self.message] if self.situation.draft else [])
        await self.read(extra, [make_remark(text, "", self.language, frozenset()) for text in texts], self.facts)

    async def ask_for_arguments(self, tool: Signature, absent: Sequence[Slot]) -> Finish:
        required = {spelled_out(name) for name in tool.required}
        missing = [slot for slot in absent if spelled_out(slot.name) in required] or absent or tool.copied
        self.memory.tool = tool.tool.name
        for slot in missing:
            self.memory.facts.pop(slot.name, None)
        if askable := self.askable([slot for slot in missing if slot.name not in self.memory.declined]):
            return await self.ask(askable)
        self.memory.waiting_for = [slot.name for slot in missing[:1]]
        return await self.say(
            "stuck", tool.tool.name, await self.voice.name(missing[0]) if missing else "its arguments"
        )

    async def reply(self) -> Finish:
        text = await self.drafter.reply(self.message) or await self.voice.say("listening")
        with self.writer.message() as write:
            write(text)
        return "stop"

    async def say(self, phrase: str, *values: str) -> Finish:
        text = await self.voice.say(phrase, *values)
        with self.writer.message() as write:
            write(text)
        return "stop"
