"""One turn's branches: ask, propose a tool, draft, edit or just reply."""

from collections.abc import Sequence
from itertools import takewhile

from errandry.conversation.calls import Finish, Model
from errandry.conversation.context import CurrentDraft, Ending, Output, TurnContext
from errandry.conversation.history import awaits_staff, edit_note, is_early
from errandry.formats.schemas import argument_diagnostic
from errandry.replies.tags.writing import TagWriter
from errandry.strategies.guided import cues
from errandry.strategies.guided.arguments import Signature
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.collecting import Collector
from errandry.strategies.guided.drafting import Drafter
from errandry.strategies.guided.intake import is_unprompted, make_remark, take_in, told_language
from errandry.strategies.guided.memory import Memory, ToolUse
from errandry.strategies.guided.phrases import Voice
from errandry.strategies.guided.slots import Slot, fact_slots
from errandry.strategies.guided.toolchoice import Tools
from errandry.strategies.guided.words import shortened, spelled_out

_SHOWN_CHARACTERS = 80
_SETBACKS = {"failed": "failed", "unknown": "unknown"}


async def answer(situation: TurnContext, model: Model, output: Output) -> Ending:
    writer = TagWriter(output.write)
    language = told_language(situation)
    if language and not situation.language:
        writer.language(language)
    memory = Memory.of(situation.state)
    finish = await _Turn(situation, model, writer, memory, language or "en").take()
    return Ending(finish, {**situation.state, **memory.state()})


class _Turn:
    def __init__(self, situation: TurnContext, model: Model, writer: TagWriter, memory: Memory, language: str) -> None:
        asker = Asker(model, situation)
        self.situation = situation
        self.writer = writer
        self.memory = memory
        self.language = language
        self.voice = Voice(asker, language)
        self.drafter = Drafter(model, situation, memory, writer, language)
        self.tools = Tools(situation, memory, asker)
        self.collector = Collector(situation, memory, asker, language)
        self.remarks = take_in(situation, memory, language)
        latest = next((entry for entry in reversed(situation.history) if entry.role == "user"), None)
        self.message = latest.text.strip() if latest else ""
        self.is_action = bool(latest and latest.action)
        self.is_early = is_unprompted(situation.history)

    async def take(self) -> Finish:
        memory, draft = self.memory, self.situation.draft
        memory.waiting_for = []
        in_hand, last_call = self.tools.signatures.get(memory.tool or ""), memory.last_call
        if last_call and self.situation.history[-1].role == "tool":
            return await self.after_call(*last_call)
        unanswered = takewhile(lambda entry: entry.role != "assistant", reversed(self.situation.history))
        if last_call and any(entry.role == "tool" for entry in unanswered):
            self.collector.take_edits(last_call[1])
        if in_hand and (self.is_action or cues.goes_without(self.message)):
            memory.calls[in_hand.tool.name] = ToolUse(arguments={}, proposed={}, status="denied")
            memory.tool = None
            if draft and not self.is_action:
                return await self.say("not_run", in_hand.tool.name)
            return await (self.after_draft(draft) if draft else self.advance())
        if draft and not in_hand:
            return await self.after_draft(draft)
        await self.collector.learn(self.remarks, in_hand or self.tools.last_used)
        if in_hand:
            return await self.propose(in_hand)
        if last_call and last_call[1].status != "succeeded":
            return await self.after_setback(*last_call)
        return await self.advance()

    async def advance(self) -> Finish:
        """Asks for what is missing, else proposes a tool, else drafts."""
        missing = [slot for slot in fact_slots(self.situation.task) if slot.name not in self.memory.facts]
        if askable := self.memory.askable(missing):
            return await self.ask(askable)
        if not self.memory.notes and not self.situation.inputs and cues.greets(self.message):
            return await self.say("listening")
        if tool := await self.tools.before_draft():
            await self.collector.look_back(tool)
            return await self.propose(tool)
        return await self.drafter.draft()

    async def after_call(self, name: str, call: ToolUse) -> Finish:
        draft, tool = self.situation.draft, self.tools.signatures.get(name)
        # What a tool or a colleague answered is not for the user's eyes, so it is never quoted.
        if call.status == "denied" and tool and awaits_staff(tool.tool):
            return await self.say("not_approved", name)
        if call.status == "denied" and call.result.strip() and tool:
            await self.collector.learn([make_remark(call.result, name, self.language, frozenset())], tool)
            if self.collector.has_learnt:
                self.memory.note(call.result)
                return await self.propose(tool)
        if call.status != "succeeded":
            self.collector.take_edits(call)
            return await self.say(_SETBACKS.get(call.status, "not_run"), name)
        # With an imported history, nothing has been read yet.
        await self.collector.learn(self.remarks, tool)
        self.collector.take_edits(call)
        if draft is None:
            return await self.advance()
        for sent in (call.arguments.get(key) for key, value in call.proposed.items() if value == draft.text):
            if isinstance(sent, str) and sent.strip() and sent != draft.text:
                with self.writer.draft() as write:
                    write(sent)
                break
        if draft.text in call.proposed.values() or (tool and self.tools.needs_draft(name)):
            return await self.say("done", name)
        result = f"{call.result}\n{edit_note(name, call.proposed, call.arguments)}".strip()
        return await self.drafter.edit(draft, make_remark(self.message, "", self.language), result)

    async def after_setback(self, name: str, call: ToolUse) -> Finish:
        """The last call was refused, failed or went unanswered, and the user has written since."""
        tool, message = self.tools.last_used, self.message
        if tool and self.collector.has_learnt:
            return await self.propose(tool)
        if tool is None or cues.goes_without(message) or cues.wants_text(message):
            return await self.advance()
        if self.is_early and call.status in ("superseded", "pending"):
            return await self.propose(tool)
        if self.is_early:
            return await self.say(_SETBACKS.get(call.status, "not_approved"), name)
        if cues.agrees(message):
            return await self.propose(tool, "propose_again" if call.status in ("superseded", "pending") else "propose")
        if tool.written and cues.corrects(message) and len(message.split()) > 3:
            return await self.propose(tool)
        if cues.refuses(message) or cues.thanks(message):
            return await self.say("unknown" if call.status == "unknown" else "not_run", name)
        if not cues.inquires(message) and len(self.tools.signatures) > 1 and (await self.propose_if_asked()):
            return "stop"
        return await self.reply()

    async def after_draft(self, draft: CurrentDraft) -> Finish:
        message, used, last_call = self.message, self.tools.last_used, self.memory.last_call
        if not message or cues.greets(message):
            return await self.say("listening")
        if not self.is_action:
            is_open = last_call and last_call[1].status != "succeeded"
            is_verdict = (cues.agrees(message) or cues.refuses(message)) and not cues.edits(message)
            if last_call and is_open and self.is_early and is_verdict and not cues.corrects(message):
                return await self.after_setback(*last_call)
            if cues.thanks(message):
                return await self.say("welcome")
            if used and (is_open or not self.tools.needs_draft(used.tool.name)) and cues.corrects(message):
                await self.collector.learn(self.remarks, used)
            if used and (self.collector.has_learnt or (is_open and cues.agrees(message) and not cues.edits(message))):
                return await self.propose(used)
            if await self.propose_if_asked():
                return "stop"
            if cues.inquires(message) and not cues.suggests(message):
                return await self.reply()
        return await self.drafter.edit(draft, make_remark(message, "", self.language))

    async def ask(self, slots: Sequence[Slot], preface: str = "") -> Finish:
        memory, has_learnt = self.memory, self.collector.has_learnt
        if not has_learnt and cues.inquires(self.message) and self.remarks and self.remarks[-1].asked:
            preface = await self.drafter.reply(self.message)
        is_unseen = is_early(self.situation.history[-1], memory.shown_at.get(slots[0].name))
        # A question that was answered in part, or put off, was not asked in vain.
        is_in_vain = bool(self.message) and not (is_unseen or has_learnt or preface or cues.greets(self.message))
        question = await self.voice.ask(slots, again=memory.record_question(slots, is_in_vain))
        settled = {*memory.facts, *memory.declined}
        missing = {info.tag: info.info_name not in settled for info in self.situation.task.infos_to_extract}
        if any(missing.values()):
            self.writer.flags(missing)
        with self.writer.question() as write:
            write(f"{preface}\n\n{question}".strip())
        return "stop"

    async def propose_if_asked(self) -> bool:
        if tool := await self.tools.asked_for(self.message):
            if tool.tool.name not in self.memory.calls:
                await self.collector.look_back(tool)
            await self.collector.learn_request(tool, self.message)
            await self.propose(tool)
        return tool is not None

    async def propose(self, tool: Signature, phrase: str = "propose") -> Finish:
        name, (arguments, refused) = tool.tool.name, await self.collector.arguments(tool, self.message)
        slots = {slot.name: slot for slot in tool.written} | self.collector.slots(tool)
        if refused:
            return await self.ask_for_arguments(name, [slots[key] for key in refused], next(iter(refused.values())))
        if argument_diagnostic(tool.tool.parameters, arguments):
            absent = {key: slot for key, slot in slots.items() if key not in arguments}
            required = [slot for key, slot in absent.items() if key in tool.required]
            return await self.ask_for_arguments(name, required or list((absent or slots).values()))
        self.memory.tool = None
        shown = [f"{spelled_out(key)}: {shortened(str(value), _SHOWN_CHARACTERS)}" for key, value in arguments.items()]
        if awaits_staff(tool.tool):
            phrase = "propose_to_staff"
            await self.say("awaiting_staff")
        self.writer.tool(
            name, arguments, await self.voice.say(phrase, f"{name} ({', '.join(shown)})" if shown else name)
        )
        return "stop"

    async def ask_for_arguments(self, name: str, missing: Sequence[Slot], value: str = "") -> Finish:
        self.memory.tool = name
        refused = [self.memory.facts.pop(slot.name) for slot in missing if slot.name in self.memory.facts]
        value = value or next(iter(refused), "")
        if askable := self.memory.askable(missing):
            preface = (
                await self.voice.say("refused", self.shown(name), shortened(value, _SHOWN_CHARACTERS)) if value else ""
            )
            return await self.ask(askable, preface)
        self.memory.waiting_for = [slot.name for slot in missing[:1]]
        return await self.say("stuck", name, await self.voice.name(missing[0]) if missing else "its arguments")

    async def reply(self) -> Finish:
        return self.tell(await self.drafter.reply(self.message) or await self.voice.say("listening"))

    async def say(self, phrase: str, *values: str) -> Finish:
        return self.tell(await self.voice.say(phrase, *map(self.shown, values)))

    def shown(self, name: str) -> str:
        """The user is not told the name of a tool that staff approve, so the task's title stands for it."""
        task, tool = self.situation.task, self.tools.signatures.get(name)
        if tool and awaits_staff(tool.tool):
            return task.display(self.language).name_for_user or spelled_out(task.name_for_system).capitalize()
        return name

    def tell(self, text: str) -> Finish:
        with self.writer.message() as write:
            write(text)
        return "stop"
