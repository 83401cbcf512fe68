"""The calls that write prose: a title, a draft, an edit and a plain reply."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from errandry.calls import Message, Model, Request, ToolCall
from errandry.errors import ErrandryError
from errandry.history import clip, fate
from errandry.situation import Draft, Entry, Situation
from errandry.strategies.guided import cues
from errandry.strategies.guided.asking import closed, loose_json, size
from errandry.strategies.guided.language import name_of
from errandry.strategies.guided.memory import Memory
from errandry.strategies.guided.polish import Circling, Polisher
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import fact_slots
from errandry.strategies.guided.swaps import swap_in, swapped
from errandry.strategies.guided.templating import render, spoken_date
from errandry.strategies.guided.words import spelled_out, stems
from errandry.tags.writing import TagWriter
from errandry.tasks.forms import split_inputs

Finish = Literal["stop", "length", "content_filter"]

_TITLE_CHARACTERS = 120
_RETRY_TEMPERATURE = 0.6
_SLACK_TOKENS = 16


class Drafter:
    def __init__(self, model: Model, situation: Situation, memory: Memory, writer: TagWriter, language: str) -> None:
        self._model = model
        self._situation = situation
        self._memory = memory
        self._writer = writer
        self._language = None if language.startswith("en") else name_of(language)
        self._problem = situation.repair.problem if situation.repair else None

    async def draft(self) -> Finish:
        title = await self._title(None, None) or self._plain_title()
        with self._writer.title() as write:
            write(title)
        asked = render("write", "draft", self._situation.task, self._language, self._problem)
        with self._writer.draft() as write:
            return await self._stream(self._prompt(asked), write, mark=self._situation.task.tag_proper_nouns)

    async def edit(self, draft: Draft, instruction: Remark, result: str = "") -> Finish:
        """`result` is a tool's, to be worked in."""
        title, swap = draft.title, None if result else swap_in(f"{draft.title}\n{draft.text}", instruction)
        is_retitled = swap is None and cues.names_title(instruction.text)
        if swap and title:
            title = swapped(title, *swap)
        elif is_retitled or cues.translates(instruction.text):
            title = await self._title(draft, instruction.text) or title
        if title:
            with self._writer.title() as write:
                write(title)
        with self._writer.draft() as write:
            if swap or (is_retitled and title != draft.title and not cues.has_more(instruction.text)):
                write(swapped(draft.text, *swap) if swap else draft.text)
                return "stop"
            asked = render("write", "edit", f"{instruction.text}\n{result}".strip(), self._problem)
            return await self._stream(self._prompt(asked, draft), write, mark=self._situation.task.tag_proper_nouns)

    async def reply(self, message: str) -> str:
        parts: list[str] = []
        asked = render("write", "reply", clip(message, self._model.prompt_tokens // 4), self._language)
        finish = await self._stream(self._prompt(asked, self._situation.draft), parts.append, max_tokens=120)
        return "".join(parts[:-1] if finish == "length" else parts).strip()

    async def _title(self, draft: Draft | None, instruction: str | None) -> str | None:
        task = self._situation.task
        if draft and instruction:
            instruction = f'The title is now "{draft.title}". {instruction}' if draft.title else instruction
        messages = self._prompt(render("write", "title", task, None if draft else self._language, instruction), draft)
        schema = closed({"title": {"type": "string"}})
        reply = await self._model(Request(messages, max_tokens=48, temperature=0, schema=schema))
        answer = loose_json(reply.text).get("title")
        if not isinstance(answer, str):
            answer = "" if "{" in reply.text else reply.text.strip().partition("\n")[0]
        title = re.sub(r"(?i)^\W*(?:subject|title|objet|asunto)\s*:", "", " ".join(answer.split())).strip("\"'“”*#. ")
        described = stems(f"{task.output_format_instruction_title} title subject few words")
        is_placeholder = not stems(title) - described or re.search(r"[\[\]{}<>]", title)
        return None if is_placeholder or reply.finish != "stop" or len(title) > _TITLE_CHARACTERS else title

    def _plain_title(self) -> str:
        task = self._situation.task
        name = task.display(self._situation.language).name_for_user or spelled_out(task.name_for_system).capitalize()
        fact = next((value for value in self._memory.facts.values() if len(value) <= 40 and "(" not in value), None)
        return f"{name}: {fact}" if fact else name

    async def _stream(
        self,
        messages: Sequence[Message],
        write: Callable[[str], None],
        mark: bool = False,
        max_tokens: int | None = None,
    ) -> Finish:
        situation = self._situation
        said = (entry.text for entry in situation.history if entry.role != "assistant")
        sources = (
            *said,
            self._memory.written_notes,
            *(call.result for call in self._memory.calls.values()),
            situation.task.final_instruction,
            situation.task.output_format_instruction_draft,
            situation.draft.text if situation.draft else "",
            f"by {situation.user.name or ''}. {situation.user.company_knowledge or ''}",
        )
        polisher = Polisher(write, "\n".join(sources), situation.user.name, mark)
        # The same prompt at temperature 0 would fail the same way twice.
        request = Request(messages, max_tokens, temperature=_RETRY_TEMPERATURE if self._problem else 0)
        with suppress(Circling):
            finish = (await self._model(request, polisher.feed)).finish
            polisher.close()
            return finish
        return "stop"

    def _prompt(self, asked: str, draft: Draft | None = None) -> list[Message]:
        """The notes give way when room is short; the draft and the request never do."""
        situation, memory = self._situation, self._memory
        declined = [slot.description for slot in fact_slots(situation.task) if slot.name in memory.declined]
        results = [
            fate(Entry("tool", call.result, call=ToolCall("", name, call.arguments), status=call.status))
            for name, call in memory.calls.items()
            if call.status != "pending"
        ]
        images = split_inputs(situation.task, situation.inputs)[1]

        def messages(tokens: int) -> list[Message]:
            notes = render(
                "write",
                "notes",
                situation.task,
                situation.user,
                spoken_date(situation.now),
                clip(situation.user.company_knowledge or "", tokens // 2),
                clip(memory.written_notes, tokens),
                [clip(result, tokens) for result in results],
                declined,
                memory.transcribed,
            )
            system = Message("system", render("write", "system", situation.persona))
            if draft is None:
                return [system, Message("user", f"{notes}\n\n{asked}", images=images)]
            first = f"{notes}\n\n{render('write', 'draft', situation.task, self._language, None)}"
            return [
                system,
                Message("user", first, images=images),
                Message("assistant", draft.text),
                Message("user", asked),
            ]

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
