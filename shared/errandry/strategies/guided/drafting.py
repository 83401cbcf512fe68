"""The calls that write prose: a draft, an edit and a plain reply. Nothing is removed from what the model writes."""

import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from pydantic_core import from_json

from errandry.conversation.call_results import describe_result, edit_note
from errandry.conversation.calls import Finish, Model, PromptMessage, Request, ToolCall
from errandry.conversation.clock import prompt_time, sent_day, with_zone_warning
from errandry.conversation.context import CurrentDraft, Entry, TurnContext
from errandry.conversation.labels import with_labels
from errandry.conversation.tokens import clip
from errandry.errors import ErrandryError
from errandry.formats.languages import name_of
from errandry.replies.answers import stream_answer
from errandry.replies.tags.writing import CLEAR, TagWriter, Write
from errandry.strategies.background import background
from errandry.strategies.draft_data import draft_data
from errandry.strategies.excerpt_messages import documents
from errandry.strategies.guided.intake import label
from errandry.strategies.guided.memory import Memory
from errandry.strategies.reading.asking import ask_json, fitted, object_schema, size
from errandry.strategies.templating import render
from errandry.strategies.variables import own_instructions
from errandry.tasks.forms import split_inputs

_RETRY_TEMPERATURE = 0.6
_REPLY_TOKENS = 160
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SCHEMA = object_schema({"title": {"type": "string"}, "text": {"type": "string"}})


class Drafter:
    def __init__(
        self, context: TurnContext, model: Model, memory: Memory, writer: TagWriter, language: str | None
    ) -> None:
        self._context = context
        self._model = model
        self._memory = memory
        self._writer = writer
        self._language = name_of(language) if language else None
        self._problem = context.repair.problem if context.repair else None

    async def draft(self) -> Finish:
        task = self._context.task
        title = task.display(self._context.language).name_for_user or label(task.name_for_system)
        asked = render("write", "draft", task, self._context.user.name, self._language, self._problem)
        return await self._write(self._prompt(asked), title)

    async def edit(self, draft: CurrentDraft, instruction: str) -> Finish:
        asked = render("write", "edit", self._context.task, instruction, self._problem)
        return await self._write(self._prompt(asked, draft), draft.title)

    async def replace(self, text: str) -> None:
        """Makes `text` the draft, as it is."""
        with self._writer.draft(then_data=self._has_data) as write:
            write(text)
        await self._write_data(text)

    async def reply(self, message: str) -> str:
        asked = render("write", "reply", clip(message, self._model.prompt_tokens // 4), self._language)
        prompt = self._prompt(asked, self._context.draft)
        reply = (await ask_json(self._model, prompt, {"reply": {"type": "string"}}, _REPLY_TOKENS)).get("reply")
        return reply.strip() if isinstance(reply, str) else ""

    @property
    def _has_data(self) -> bool:
        return self._context.task.output_schema is not None

    async def _write(self, prompt: list[PromptMessage], default_title: str | None) -> Finish:
        """The answer is JSON, which leaves no place for a model's remarks before and after the text."""
        raw, sent = "", ""
        with ExitStack() as fields:
            write: Write | None = None

            def show(title: str, text: str) -> None:
                nonlocal write, sent
                if write is None:
                    if title := " ".join(title.split()) or default_title or "":
                        with self._writer.title() as write_title:
                            write_title(title)
                    write = fields.enter_context(self._writer.draft(then_data=self._has_data))
                if not text.startswith(sent):
                    write(CLEAR)
                    sent = ""
                write(text[len(sent) :])
                sent = text

            def receive(piece: str) -> None:
                nonlocal raw
                raw = "" if piece is CLEAR else raw + piece
                # A long text is parsed again only when it has grown by a share of its length.
                if len(raw) % max(len(raw) // 256, 1) < len(piece) and (found := _fields(raw)).get("text"):
                    show(found.get("title", ""), found["text"])

            # The same prompt at temperature 0 would fail the same way twice.
            request = Request(prompt, temperature=_RETRY_TEMPERATURE if self._problem else 0, schema=_SCHEMA)
            finish = (await stream_answer(self._model, request, receive)).finish
            found = _fields(raw)
            show(found.get("title", ""), found.get("text", "" if found else raw.strip()))
        if finish == "stop":
            await self._write_data(sent)
        return finish

    async def _write_data(self, text: str) -> None:
        if self._has_data:
            names = {info.info_name for info in self._context.task.infos_to_extract}
            facts = {name: value for name, value in self._memory.facts.items() if name in names}
            self._writer.data(await draft_data(self._context, self._model, text, facts))

    def _prompt(self, asked: str, draft: CurrentDraft | None = None) -> list[PromptMessage]:
        """The notes are clipped when room is short; the draft and the request never are."""
        context, memory, now = self._context, self._memory, prompt_time(self._context)
        infos = context.task.infos_to_extract
        declined = [info.description for info in infos if info.info_name in memory.declined]
        images = split_inputs(context.task, context.inputs)[1]
        today = with_zone_warning(f"{now:%A} {now.day} {now:%B %Y}", context)
        system = f"{render('write', 'system', context.persona, today)}\n{own_instructions(context)}".strip()

        def messages(tokens: int) -> list[PromptMessage]:
            notes = render(
                "write",
                "notes",
                context.user.name,
                clip(context.user.company_knowledge or "", tokens // 2),
                clip(memory.written_notes(partial(sent_day, context)), tokens),
                [clip(result, tokens) for result in self._results()],
                [] if images or any(each.image for each in context.excerpts) else declined,
                memory.transcribed,
            )
            parts = [notes, *([render("write", "text", draft)] if draft else ()), asked]
            request = PromptMessage("user", "\n\n".join(parts), images=images)
            given = [*background(context, tokens // 2), *documents(context.excerpts, tokens)]
            return with_labels([PromptMessage("system", system), *given, request])

        prompt = fitted(messages, self._model.prompt_tokens)
        if (excess := size(prompt) - self._model.prompt_tokens) > 0:
            raise ErrandryError(
                "prompt_too_long",
                f"The task, the draft and the latest message are about {excess:,} tokens too long for the model. "
                "Shorten one of them, or raise the model's context_tokens if it can take more.",
            )
        return prompt

    def _results(self) -> list[str]:
        results = []
        for name, call in self._memory.calls.items():
            if call.status == "succeeded":
                # The model would copy a longer label into the text. Here a result can sway nothing but prose.
                results.append(f"Result: {call.result}")
            elif call.status != "pending":
                text = "" if call.status == "denied" else call.result  # A colleague's reason is not for the user.
                results.append(describe_result(Entry("tool", text, call=ToolCall("", name, {}), status=call.status)))
            results.append(edit_note(name, call.proposed, call.arguments))
        return [result for result in results if result]


def _fields(raw: str) -> Mapping[str, Any]:
    """The title and the text so far. There are none if the server ignores the schema and the model writes prose."""
    start = raw.lstrip().removeprefix("```json").removeprefix("```").lstrip()
    # Models put real line breaks in strings, which JSON forbids.
    start = _STRING.sub(lambda string: string[0].replace("\n", "\\n"), start)
    with suppress(ValueError):
        found = from_json(start, allow_partial="trailing-strings") if start.startswith("{") else {}
        return {name: found[name] for name in ("title", "text") if isinstance(found.get(name), str)}
    return {}
