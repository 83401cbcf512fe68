"""One turn's branches: ask, propose a tool, draft, edit or just reply."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from errandry.conversation.call_results import edit_note
from errandry.conversation.calls import Finish, Model
from errandry.conversation.context import CurrentDraft, Ending, Entry, Output, ToolSpec, TurnContext
from errandry.conversation.given_facts import given_facts, without_lines
from errandry.conversation.inbox import Inbox, is_late, last_reply, last_shown, unanswered
from errandry.formats.jsontext import is_number
from errandry.formats.schemas import argument_diagnostic
from errandry.replies.tags.writing import TagWriter
from errandry.strategies import phrases
from errandry.strategies.asides import ENDINGS, shown_name, tell_news, tell_outcome
from errandry.strategies.guided import answering
from errandry.strategies.guided.collecting import Collector
from errandry.strategies.guided.drafting import Drafter
from errandry.strategies.guided.intake import is_unprompted, label, seen_questions, take_in
from errandry.strategies.guided.memory import Memory, ToolUse
from errandry.strategies.guided.tools import draft_arguments, next_tool, requested_tool
from errandry.strategies.reading.checks import Reading, shortened, written
from errandry.strategies.reading.intents import Intent, as_shown, is_brief, is_greeting, read_intent
from errandry.strategies.reading.language import opening_language, user_language
from errandry.strategies.reading.quotes import words
from errandry.strategies.voice import Voice
from errandry.tasks.facts import Fact

_SHORT_WORDS = 6
_SHOWN_CHARACTERS = 80


async def answer(context: TurnContext, model: Model, output: Output) -> Ending:
    writer, memory = TagWriter(output.write), Memory.of(context.state)
    memory.facts = {**context.facts, **memory.facts}  # An import may bring facts and no state.
    language = user_language(context) or await opening_language(model, context)
    if language and language != context.language:
        writer.language(language)
    if context.task.knowledge and answering.only_answers(context):
        return await answering.answer(context, model, writer, language)
    finish = await _Turn(context, model, writer, memory, language).take()
    names = [info.info_name for info in context.task.infos_to_extract]
    facts = {name: memory.facts[name] for name in names if name in memory.facts}
    return Ending(finish, {**context.state, **memory.state()}, facts)


class _Turn:
    def __init__(
        self, context: TurnContext, model: Model, writer: TagWriter, memory: Memory, language: str | None
    ) -> None:
        self.context, self.model, self.writer, self.memory, self.language = context, model, writer, memory, language
        self.voice = Voice(model, language)
        self.drafter = Drafter(context, model, memory, writer, language)
        self.collector = Collector(context, model, memory, language)
        self.tools = {tool.name: tool for tool in context.tools}
        self.is_first = memory.read_up_to == 0
        self.unread = take_in(context, memory)
        self.collector.take_given(given := given_facts(self.unread))
        self.inbox = inbox = Inbox.of(context)
        said = inbox.said or _request_behind(context.history, inbox.outcomes) or [Entry("user", "")]
        self.latest = said[-1]
        self.message = "\n".join(entry.text for entry in said).strip()
        self.asked = seen_questions(self.latest, memory) if inbox.said and not inbox.is_interrupted else []
        self.asked = [name for name in self.asked if name not in given]
        self.is_early = is_unprompted(self.latest, context.history)
        self._told: list[str] = []
        is_only_values = given and not any(without_lines(entry).text for entry in said)
        self._intent: Intent | None = "change" if is_only_values else None
        self._read_for: ToolSpec | None = None

    async def intent(self) -> Intent:
        if self._intent is None and not self.latest.action:
            shown = as_shown(last_shown(self.context.history))
            self._intent = await read_intent(self.model, shown, self.message)
        return self._intent or "change"

    async def take(self) -> Finish:
        memory, draft, history = self.memory, self.context.draft, self.context.history
        inbox, open_questions, memory.waiting_for = self.inbox, memory.waiting_for or [], []
        await self.collector.retype()
        name, call = memory.last_call or ("", None)
        used, in_hand = self.tools.get(name), self.tools.get(memory.tool or "")
        # A task's only tool is read with its facts, which saves a call.
        likely = in_hand or used or (self.context.tools[0] if len(self.tools) == 1 else None)
        if call and call.status == "waiting" and not self.is_open(name):  # Its outcome has left the window unread.
            call.status = "unknown"
        # An imported history has not been read yet, nor has what the user said to a colleague.
        if (self.is_first and (draft or not inbox.said)) or (self.unread and not inbox.said):
            await self.read(used if draft or inbox.outcomes else likely)
        if call and used and call.status in ("succeeded", *ENDINGS) and inbox.outcomes:
            self.collector.take_call(used, call)
        self.begin_with(await tell_news(self.context, self.model, inbox.news, self.language))
        for result in inbox.outcomes:
            if inbox.said or result is not history[-1] or (is_late(result, history) and result.status == "succeeded"):
                self.begin_with(await tell_outcome(self.context, self.voice, result, self.language))
        if not inbox.said:
            return await (self.after_call(name, call) if call and inbox.outcomes else self.resume(open_questions))
        if draft and not in_hand:
            return await self.after_draft(draft)
        await self.read(likely)
        if inbox.open_calls and not in_hand:
            self.begin_with(await self.drafter.reply(self.message) if self.message else "")
            return await self.say(phrases.STILL_WAITING)
        if in_hand and (self.latest.action or (not self.collector.has_learnt and await self.is_given_up(in_hand))):
            memory.calls[in_hand.name], memory.tool = ToolUse(arguments={}, proposed={}, status="denied"), None
            if draft and not self.latest.action:
                return await self.say(phrases.CALL_NOT_RUN, name=in_hand.name)
            return await (self.after_draft(draft) if draft else self.advance())
        await self.read_refusal()
        if in_hand:
            return await self.propose(in_hand)
        if call and call.status != "succeeded":
            return await self.after_open_call(name, call)
        return await self.advance()

    async def resume(self, questions: Sequence[str]) -> Finish:
        """The user has said nothing new. Their next message will be read as an answer to any open question."""
        tool = self.tools.get(self.memory.tool or "")
        facts = [fact for fact in self.collector.wanted(tool) if fact.name in questions]
        if facts := [fact for fact in facts if fact.name not in self.memory.facts]:
            return await self.ask(facts)
        if self._told:
            return "stop"
        return await self.say(phrases.STILL_WAITING if self.inbox.open_calls else phrases.LISTENING)

    def is_open(self, tool: str) -> bool:
        return any(call.name == tool for call in self.inbox.open_calls)

    async def read(self, tool: ToolSpec | None) -> None:
        """Reads the unread messages for the task's facts and the parameters of `tool`."""
        memory, facts = self.memory, self.collector.wanted(tool)
        for name in self.asked:
            reading = memory.unsure.pop(name, None)
            if reading and reading.status == "doubtful" and await self.intent() == "accept":
                memory.take(name, Reading(reading.value))
                self.collector.has_learnt = True
            elif reading and reading.status == "doubtful":
                memory.refused[name] = reading.value
                self.asked = []  # A "no" refuses the value, not the fact.
        form = await self.collector.read_form(facts) if (is_first := self.is_first) else []
        talk, self.unread, self.is_first, self._read_for = [*form, *self.unread], [], False, tool
        has_new_words = any(entry.role == "user" for entry in talk[len(form) :])
        await self.collector.learn(talk, facts if has_new_words else [f for f in facts if f.name not in memory.facts])
        await self.collector.read_files(talk[len(form) :], facts, is_first)

    async def read_refusal(self) -> None:
        memory, said = self.memory, words(self.message)
        # A model copies "there is none" as if it were the answer.
        texts = {name: value for name, value in memory.facts.items() if not is_number(value)}
        copied = {name for name, value in texts.items() if len(said) <= _SHORT_WORDS and words(str(value)) == said}
        copied |= {name for name, each in memory.unsure.items() if each.status == "unfit" and not is_number(each.value)}
        if (names := [name for name in self.asked if name in copied]) and await self.intent() == "skip":
            for name in names:
                memory.decline(name)
        elif self.asked and not self.collector.has_learnt and await self.intent() in ("skip", "refuse"):
            memory.declined += [name for name in self.asked[:1] if name not in memory.declined]

    async def is_given_up(self, tool: ToolSpec) -> bool:
        """Whether the user, told that the tool cannot run without a value, says to go on without."""
        absent = [fact for fact in self.collector.parameters(tool).values() if fact.name in self.asked]
        return bool(absent) and not self.memory.askable(absent) and await self.intent() in ("skip", "refuse")

    async def advance(self) -> Finish:
        """Asks for what is missing, else proposes a tool, else drafts."""
        memory, facts = self.memory, self.collector.facts
        missing = [f for f in facts if f.name not in memory.facts and (f.required or f.name in memory.unsure)]
        if askable := memory.askable([fact for fact in missing if fact.name not in self.left_to_approval()]):
            return await self.ask(askable)
        is_bare = not (self.context.inputs or memory.calls or any(each.exchange for each in self.context.excerpts))
        if is_bare and not facts and len(memory.notes) == 1 and await is_greeting(self.model, memory.notes[0].text):
            memory.notes = []
        if is_bare and not memory.notes:
            return await self.say(phrases.LISTENING)
        tool = await next_tool(self.model, self.context, memory)
        if askable := memory.askable(
            [f for f in missing if not (tool and self.collector.is_left_to_approval(f, tool))]
        ):
            return await self.ask(askable)
        if tool is None:
            return await (self.say(phrases.STILL_WAITING) if self.inbox.open_calls else self.drafter.draft())
        if tool != self._read_for:
            await self.collector.look_back(tool, self.message)
        return await self.propose(tool)

    def left_to_approval(self) -> set[str]:
        """The facts whose doubtful values the user will see in a proposal."""
        unused = [tool for tool in self.context.tools if tool.name not in self.memory.calls]
        return {f.name for f in self.collector.facts for tool in unused if self.collector.is_left_to_approval(f, tool)}

    async def after_call(self, name: str, call: ToolUse) -> Finish:
        draft, tool = self.context.draft, self.tools.get(name)
        # What a tool or a colleague answered is not for the user's eyes, so it is never quoted.
        if call.status == "expired" or (call.status == "denied" and tool and tool.awaits_staff):
            return await self.say(phrases.CALL_NOT_APPROVED, phrases.WHAT_NEXT, name=name)
        if call.status == "denied" and call.result.strip() and tool:
            self.collector.has_learnt = False
            await self.collector.learn([Entry("user", call.result)], self.collector.wanted(tool))
            if self.collector.has_learnt:
                return await self.propose(tool)
        if call.status != "succeeded":
            return await self.say(ENDINGS.get(call.status, phrases.CALL_NOT_RUN), phrases.WHAT_NEXT, name=name)
        if draft is None:
            return await self.advance()
        if key := next((key for key, value in call.proposed.items() if value == draft.text), None):
            if isinstance(sent := call.arguments.get(key), str) and sent.strip() and sent != draft.text:
                await self.drafter.replace(sent)
            return await self.say(phrases.CALL_DONE, name=name)
        told = (self.message, call.result, edit_note(name, call.proposed, call.arguments))
        return await self.drafter.edit(draft, "\n".join(filter(None, told)))

    async def after_open_call(self, name: str, call: ToolUse) -> Finish:
        """The last call was refused, failed or went unanswered, and the user has written since."""
        tool, is_undecided = self.tools.get(name), call.status in ("superseded", "pending")
        if tool is None:
            return await self.advance()
        if self.collector.has_learnt or (self.is_early and is_undecided):
            return await self.propose(tool)
        if self.is_early:
            return await self.say(ENDINGS.get(call.status, phrases.CALL_NOT_APPROVED), phrases.WHAT_NEXT, name=name)
        intent = await self.intent()
        if intent == "skip" or self.latest.action:
            return await self.advance()
        if intent in ("accept", "refuse") and not is_undecided and _has_moved_on(self.context.history):
            return await self.reply()
        if intent == "accept" and is_undecided:
            return await self.propose(tool, await self.voice.say(phrases.NEEDS_APPROVAL))
        if intent == "refuse":
            ending = phrases.CALL_UNKNOWN if call.status == "unknown" else phrases.CALL_NOT_RUN
            return await self.say(ending, phrases.WHAT_NEXT, name=name)
        if intent == "accept":
            return await self.propose(tool)
        if intent != "question" and await self.propose_if_asked():
            return "stop"
        return await self.reply()

    async def after_draft(self, draft: CurrentDraft) -> Finish:
        if not self.message:
            return await self.say(phrases.LISTENING)
        name, call = self.memory.last_call or ("", None)
        used, is_open = self.tools.get(name), bool(call and call.status in ("superseded", "pending"))
        is_open &= any(
            entry.call for entry in (last_reply(self.context.history), *unanswered(self.context.history)) if entry
        )
        if call and is_open and await self.intent() in ("accept", "refuse"):
            self.collector.has_learnt = False
            return await self.after_open_call(name, call)
        if self.asked and not self.latest.action:
            return await self.after_late_question(draft, used, call)
        if not self.latest.action and await self.propose_if_asked():
            return "stop"
        match "change" if self.collector.has_learnt else await self.intent():
            case "accept" | "skip":
                return await self.say(phrases.WELCOME)
            case "refuse":
                return await self.say(phrases.WHAT_TO_CHANGE)
            case "question":
                return await self.reply()
            case "other" if self.inbox.is_return and is_brief(self.message):
                return await self.say(phrases.WHAT_TO_CHANGE)
        await self.read(used)
        return await self.revise(draft, used, call, self.message)

    async def after_late_question(self, draft: CurrentDraft, used: ToolSpec | None, call: ToolUse | None) -> Finish:
        """The user answers a question about a value in their request to change the draft."""
        facts, memory = [fact for fact in self.collector.facts if fact.name in self.asked], self.memory
        await self.read(used)
        await self.read_refusal()
        if askable := memory.askable([fact for fact in facts if fact.name not in memory.facts]):
            return await self.ask(askable)
        values = [
            f"{label(fact.name)}: {written(memory.facts[fact.name])}" for fact in facts if fact.name in memory.facts
        ]
        if not values:
            return await self.say(phrases.WHAT_TO_CHANGE)
        since = takewhile(lambda entry: not entry.draft_version, reversed(self.context.history))
        request = [entry.text for entry in since if entry.role == "user"][-1:]
        return await self.revise(draft, used, call, "\n".join([*request, *values]))

    async def revise(self, draft: CurrentDraft, used: ToolSpec | None, call: ToolUse | None, request: str) -> Finish:
        if unsure := self.memory.askable([fact for fact in self.collector.facts if fact.name in self.memory.unsure]):
            return await self.ask(unsure)
        # The draft was written from the tool's result, which a corrected argument makes out of date.
        if (
            used
            and call
            and not self.is_open(used.name)
            and call.arguments != call.arguments | await self.collector.arguments(used)
        ):
            return await self.propose(used)
        return await self.drafter.edit(draft, request)

    async def ask(self, facts: Sequence[Fact]) -> Finish:
        memory, lines = self.memory, []
        is_unanswered = bool(self.asked) and not self.collector.has_learnt and not self.latest.action
        if is_unanswered and await self.intent() == "question":
            lines, is_unanswered = [await self.drafter.reply(self.message)], False
        if memory.record_question(facts, is_unanswered and facts[0].name in self.asked):
            lines.append(await self.voice.say(phrases.NOT_CAUGHT))
        lines.append(await self.voice.ask(facts, memory.unsure))
        settled = {*memory.facts, *memory.declined, *self.left_to_approval()} - {fact.name for fact in facts}
        missing = {fact.tag: fact.name not in settled for fact in self.collector.facts if fact.required}
        if any(missing.values()):
            self.writer.flags(missing)
        with self.writer.question() as write:
            write("\n\n".join(filter(None, lines)))
        return "stop"

    async def propose_if_asked(self) -> bool:
        if tool := await requested_tool(self.model, self.context, self.message):
            await (self.read(tool) if tool.name in self.memory.calls else self.collector.look_back(tool, self.message))
            await self.propose(tool)
        return tool is not None

    async def propose(self, tool: ToolSpec, preface: str = "") -> Finish:
        if self.is_open(tool.name):
            return await self.say(phrases.STILL_WAITING)
        memory, draft, parameters = self.memory, self.context.draft, self.collector.parameters(tool)
        arguments = await self.collector.arguments(tool)
        if draft:
            for key, text in (await draft_arguments(self.model, tool, parameters, draft)).items():
                arguments |= {key: text} if parameters[key].fits(text) else {}
        absent = [fact for key, fact in parameters.items() if key not in arguments]
        missing = [f for f in absent if f.required or (f.name in memory.unsure and f.name not in memory.declined)]
        if missing or argument_diagnostic(tool.parameters, arguments):
            return await self.ask_for_arguments(tool, missing or absent or list(parameters.values()))
        memory.tool = None
        if tool.awaits_staff:
            await self.say(phrases.AWAITING_STAFF)
        lines = [f"- {label(key)}: {shortened(written(value), _SHOWN_CHARACTERS)}" for key, value in arguments.items()]
        proposal = f"{preface} {await self.voice.say(phrases.proposal(tool), tool=tool.name)}".strip()
        self.writer.tool(tool.name, arguments, "\n".join([proposal, *lines]))
        return "stop"

    async def ask_for_arguments(self, tool: ToolSpec, missing: Sequence[Fact]) -> Finish:
        self.memory.tool = tool.name
        if askable := self.memory.askable(missing):
            return await self.ask(askable)
        self.memory.waiting_for = [fact.name for fact in missing[:1]]
        sentence = await self.voice.say(phrases.CANNOT_RUN, tool=shown_name(self.context, tool.name, self.language))
        return self.tell("\n- ".join([sentence, *(fact.description for fact in missing[:1])]))

    async def reply(self) -> Finish:
        return self.tell(await self.drafter.reply(self.message) or await self.voice.say(phrases.LISTENING))

    async def say(self, *sentences: Mapping[str, str], name: str = "") -> Finish:
        tool = shown_name(self.context, name, self.language)
        texts = [await self.voice.say(sentence, tool=tool) for sentence in sentences]
        return self.tell(" ".join(text for text in texts if text not in self._told))

    def begin_with(self, paragraph: str) -> None:
        if paragraph:
            self._told.append(paragraph)
            self.tell(paragraph + "\n\n")

    def tell(self, text: str) -> Finish:
        with self.writer.message() as write:
            write(text)
        return "stop"


def _has_moved_on(history: Sequence[Entry]) -> bool:
    """Whether the user has been told something else since the last result, which a bare yes or no then answers."""
    since = takewhile(lambda entry: entry.role != "tool", reversed(history))
    return any(entry.role == "agent" or (entry.role == "event" and entry.has_turn) for entry in since)


def _request_behind(history: Sequence[Entry], outcomes: Sequence[Entry]) -> list[Entry]:
    """The user's message that led to the latest outcome's call, if it is still in the window."""
    call = outcomes[-1].call if outcomes else None
    places = [
        place for place, e in enumerate(history) if call and e.role == "assistant" and e.call and e.call.id == call.id
    ]
    return [entry for entry in history[: max(places, default=0)] if entry.role == "user"][-1:]
