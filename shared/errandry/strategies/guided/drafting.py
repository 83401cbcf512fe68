"""The calls that write prose: a title, a draft, an edit and a plain reply."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile

from errandry.conversation.calls import Finish, Model, PromptMessage, Request, ToolCall
from errandry.conversation.context import CurrentDraft, Entry, TurnContext
from errandry.conversation.history import clip, describe_result, edit_note
from errandry.errors import ErrandryError
from errandry.formats.languages import name_of
from errandry.replies.answers import stream_answer
from errandry.replies.tags.writing import CLEAR, TagWriter, Write
from errandry.strategies.guided import cues
from errandry.strategies.guided.asking import closed, loose_json, size
from errandry.strategies.guided.intake import READ_CHARACTERS, make_remark
from errandry.strategies.guided.memory import Memory
from errandry.strategies.guided.polish import Circling, Polisher
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import MEASURED, fact_slots
from errandry.strategies.guided.swaps import swap_in, swapped, with_sentence
from errandry.strategies.guided.templating import render, spoken_date
from errandry.strategies.guided.words import sentences, shortened, spelled_out, stems
from errandry.strategies.variables import own_instructions
from errandry.tasks.forms import split_inputs

_TITLE_CHARACTERS = 120
_RETRY_TEMPERATURE = 0.6
_REPLY_TOKENS = 120
_SLACK_TOKENS = 16
_DATED_CHARACTERS = 300
_FEWEST_WORDS = 70
_LENGTH = re.compile(r"(?i)\d (?:words|mots|palabras|pages?|paragraphs)|\b(?:detailed|in full|essay|article|chapter)\b")


class Drafter:
    def __init__(self, model: Model, situation: TurnContext, memory: Memory, writer: TagWriter, language: str) -> None:
        self._model = model
        self._situation = situation
        self._memory = memory
        self._writer = writer
        self._language = language.partition("-")[0]
        self._tongue = render("write", "tongue", self._language, name_of(language))
        self._problem = situation.repair.problem if situation.repair else None

    async def draft(self) -> Finish:
        """One call writes title and text, since small models open with a subject line whatever they are told."""
        with ExitStack() as fields:
            opened: list[Write] = []

            def write(text: str) -> None:
                if not opened:
                    with self._writer.title() as write_title:
                        write_title(self._usable(polisher.title) or self._plain_title())
                    opened.append(fields.enter_context(self._writer.draft()))
                opened[0](text)

            polisher = self._polisher(write, self._situation.task.tag_proper_nouns)
            return await self._stream(self._prompt(self._order()), polisher)

    async def edit(self, draft: CurrentDraft, instruction: Remark, result: str = "") -> Finish:
        """`result` is a tool's, to be worked in."""
        title, swap = draft.title, None if result else swap_in(f"{draft.title}\n{draft.text}", instruction)
        is_retitled = swap is None and cues.names_title(instruction.text)
        if swap and title:
            title = swapped(title, *swap)
        elif is_retitled or cues.translates(instruction.text):
            title = await self._new_title(draft, instruction.text) or title
        if title:
            with self._writer.title() as write:
                write(title)
        with self._writer.draft() as write:
            if swap or (is_retitled and title != draft.title and not cues.has_more(instruction.text)):
                write(swapped(draft.text, *swap) if swap else draft.text)
                return "stop"
            if not result and cues.adds(instruction.text) and (sentence := await self._addition(draft, instruction)):
                write(with_sentence(draft.text, sentence))
                return "stop"
            asked = render("write", "edit", f"{instruction.text}\n{result}".strip(), self._problem)
            polisher = self._polisher(write, self._situation.task.tag_proper_nouns)
            return await self._stream(self._prompt(asked, draft), polisher)

    async def reply(self, message: str) -> str:
        asked = render("write", "reply", clip(message, self._model.prompt_tokens // 4), self._tongue)
        return "".join(await self._sentences(asked, self._situation.draft)).strip()

    async def _addition(self, draft: CurrentDraft, instruction: Remark) -> str | None:
        """Asked for the whole text with one more sentence, a small model gives the text back as it was."""
        offered = await self._sentences(render("write", "addition", instruction.text, self._tongue), draft)
        wanted = stems(instruction.text) - stems(draft.text)
        return next((each.strip().strip('"“”') for each in offered if stems(each) & wanted), None)

    async def _sentences(self, asked: str, draft: CurrentDraft | None) -> list[str]:
        parts: list[str] = []
        finish = await self._stream(self._prompt(asked, draft), self._polisher(parts.append), _REPLY_TOKENS)
        parts = list(takewhile(lambda part: part is not CLEAR, reversed(parts)))[::-1]
        return parts[:-1] if finish == "length" else parts

    async def _new_title(self, draft: CurrentDraft, instruction: str) -> str | None:
        if quoted := re.search(r"(?:\bto|\bbe|:) ?[\"“«'](.+)[\"”»']\W*$", instruction):
            return quoted[1].strip()
        messages = self._prompt(render("write", "title", draft.title or "", instruction), draft)
        schema = closed({"title": {"type": "string"}})
        reply = await self._model(Request(messages, max_tokens=48, temperature=0, schema=schema))
        answer = loose_json(reply.text).get("title", reply.text.strip().partition("\n")[0])
        return self._usable(answer) if isinstance(answer, str) and reply.finish == "stop" else None

    def _usable(self, title: str) -> str | None:
        """None for a placeholder, such as the words that describe the title."""
        title = " ".join(title.split()).strip("\"'“”*#. ")
        described = stems(f"{self._situation.task.output_format_instruction_title} title subject few words")
        is_placeholder = not stems(title) - described or re.search(r"[\[\]{}<>]", title)
        return None if is_placeholder or len(title) > _TITLE_CHARACTERS else title

    def _plain_title(self) -> str:
        task = self._situation.task
        name = task.display(self._situation.language).name_for_user or spelled_out(task.name_for_system).capitalize()
        facts = (self._memory.facts.get(slot.name, "") for slot in fact_slots(task) if slot.kind not in MEASURED)
        fact = next((value for value in facts if 0 < len(value) <= 60 and not re.search(r"[(\n]", value)), None)
        return f"{name}: {fact}" if fact else name

    def _order(self) -> str:
        """What a small model writes beyond its notes, it invents. So unless a length is set, the notes set it."""
        task, notes = self._situation.task, self._memory.written_notes
        told = f"{task.definition_for_system} {task.final_instruction} {task.output_format_instruction_draft} {notes}"
        said = len(notes.split()) + sum(len(call.result.split()) for call in self._memory.calls.values())
        words = None if _LENGTH.search(told) else max(_FEWEST_WORDS, round(said, -1))
        return render("write", "draft", task, self._tongue, words, self._dated(), self._problem)

    def _dated(self) -> list[str]:
        """The notes' sentences that set a day, an hour or a sum. Read only once, they are reworded or left out."""
        dated = []
        for sentence in sentences(shortened(self._memory.written_notes, READ_CHARACTERS)):
            measures = make_remark(sentence, "", self._language).measures
            if any(each.sort != "count" and not cues.is_past(sentence[each.start : each.end]) for each in measures):
                dated.append(f"{sentence.rstrip('.')}.")
        return dated if len(" ".join(dated)) <= _DATED_CHARACTERS and not self._memory.calls else []

    def _polisher(self, write: Write, mark: bool = False) -> Polisher:
        situation = self._situation
        sources = (
            *(entry.text for entry in situation.history if entry.role != "assistant"),
            self._memory.written_notes,
            *(call.result for call in self._memory.calls.values()),
            situation.task.final_instruction,
            situation.task.output_format_instruction_draft,
            situation.draft.text if situation.draft else "",
            f"by {situation.user.name or ''}. {situation.user.company_knowledge or ''}",
        )
        return Polisher(write, "\n".join(sources), situation.user.name, mark, self._language)

    async def _stream(
        self, messages: Sequence[PromptMessage], polisher: Polisher, max_tokens: int | None = None
    ) -> Finish:
        # The same prompt at temperature 0 would fail the same way twice.
        request = Request(messages, max_tokens, temperature=_RETRY_TEMPERATURE if self._problem else 0)
        with suppress(Circling):
            finish = (await stream_answer(self._model, request, polisher.feed)).finish
            polisher.close()
            return finish
        return "stop"

    def _prompt(self, asked: str, draft: CurrentDraft | None = None) -> list[PromptMessage]:
        """The notes give way when room is short; the draft and the request never do."""
        situation, memory = self._situation, self._memory
        declined = [slot.description for slot in fact_slots(situation.task) if slot.name in memory.declined]
        results = [
            # The model would copy a longer label into the text. Here a result can sway nothing but prose.
            f"Result: {call.result}"
            if call.status == "succeeded"
            else describe_result(
                Entry(
                    "tool",
                    "" if call.status == "denied" else call.result,
                    call=ToolCall("", name, call.arguments),
                    status=call.status,
                )
            )
            for name, call in memory.calls.items()
            if call.status != "pending"
        ]
        results += filter(None, (edit_note(name, call.proposed, call.arguments) for name, call in memory.calls.items()))
        images = split_inputs(situation.task, situation.inputs)[1]
        rules = own_instructions(situation)

        def messages(tokens: int) -> list[PromptMessage]:
            notes = render(
                "write",
                "brief",
                situation.user,
                clip(situation.user.company_knowledge or "", tokens // 2),
                clip(memory.written_notes, tokens),
                [clip(result, tokens) for result in results],
                declined,
                memory.transcribed,
            )
            persona = render("write", "system", situation.persona, spoken_date(situation))
            system = PromptMessage("system", f"{persona}\n{rules}" if rules else persona)
            parts = [notes, *([render("write", "text", draft.text)] if draft else ()), asked]
            return [system, PromptMessage("user", "\n\n".join(parts), images=images)]

        tokens = self._model.prompt_tokens
        while (excess := size(prompt := messages(tokens)) - self._model.prompt_tokens) > 0:
            if tokens <= _SLACK_TOKENS:
                raise ErrandryError(
                    "prompt_too_long",
                    f"The task, the draft and the latest message are about {excess:,} tokens too long for the model. "
                    "Shorten one of them, or raise the model's context_tokens if it can take more.",
                )
            tokens = tokens * 4 // 5
        return prompt
