"""Short questions to the model. A server may ignore the schema, so no answer is trusted to follow it."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from errandry.conversation.calls import Model, PromptMessage, Request
from errandry.conversation.context import ToolSpec, TurnContext
from errandry.conversation.history import clip, count_tokens
from errandry.formats import jsontext
from errandry.formats.languages import name_of
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot
from errandry.strategies.guided.templating import exported, render, spoken_date
from errandry.strategies.guided.words import fold, shortened
from errandry.strategies.values import unconstrained

MESSAGE_TOKENS = 8
"""What a chat template puts around a message."""

_PAIR = re.compile(r"""(?m)(?:^|[{,])[\s*"'-]*([\w -]+?)["'*]*\s*:\s*(?:"((?:[^"\\\n]|\\.)*)|([^\n,}]*))""")


class Asker:
    def __init__(self, model: Model, situation: TurnContext) -> None:
        self._model = model
        self._situation = situation

    async def copy(self, job: str, slots: Sequence[Slot], remarks: Sequence[Remark]) -> dict[str, str]:
        """The model's idea of each slot's value, in the remarks."""
        fields = [(slot.name, _described(slot)) for slot in slots]
        rules = [PromptMessage("system", render("copy", "system"))]
        examples = [
            message
            for question, answer in exported("copy").examples
            for message in (PromptMessage("user", str(question).strip()), PromptMessage("assistant", answer))
        ]
        if size(examples) * 2 > self._model.prompt_tokens:
            examples = examples[:2]
        room = self._room([*rules, *examples, PromptMessage("user", render("copy", "user", job, fields, [], True))])
        share = max(room // len(remarks) - 40, 16)
        chat = [(clip(shortened(each.question, 200), share // 2), each.text) for each in remarks[-(room // 64 or 1) :]]
        if sum(count_tokens(question + text) + MESSAGE_TOKENS for question, text in chat) > room:
            chat = [(question, clip(text, share - count_tokens(question))) for question, text in chat]
        transcribed = any(entry.transcribed for entry in self._situation.history)
        prompt = PromptMessage("user", render("copy", "user", job, fields, chat, transcribed))
        schema = closed({slot.name: _answer_schema(slot) for slot in slots})
        answers = await self.json([*rules, *examples, prompt], schema, 16 + 48 * len(slots))
        return {name: str(value) for name, value in answers.items() if type(value) in (str, int, float, Decimal)}

    async def choose(self, options: Mapping[str, str], request: str, done: Sequence[str] = ()) -> str | None:
        rules = PromptMessage("system", render("choose", "system"))
        share = self._room([rules]) // (2 * len(options))
        listed = [(name, clip(text, max(share - count_tokens(name), 8))) for name, text in options.items()]
        room = self._room([rules, PromptMessage("user", render("choose", "user", listed, "", done))])
        messages = [rules, PromptMessage("user", render("choose", "user", listed, clip(request, room), done))]
        schema = closed({"option": {"type": "string", "enum": list(options)}})
        reply = await self._model(Request(messages, max_tokens=48, temperature=0, schema=schema))
        text = fold(str(loose_json(reply.text).get("option", reply.text)))
        named = {name: found.start() for name in options if (found := re.search(rf"\b{re.escape(fold(name))}\b", text))}
        return min(named, key=lambda name: (named[name], -len(name)), default=None)

    async def compose(self, tool: ToolSpec, schema: Mapping[str, Any], notes: str) -> dict[str, Any]:
        """Arguments that have to be written rather than copied."""
        repair, schema = self._situation.repair, unconstrained(schema)

        def messages(text: str) -> list[PromptMessage]:
            today, problem = spoken_date(self._situation), repair and repair.problem
            asked = render("compose", "user", tool, jsontext.spaced(schema), today, text, problem)
            return [PromptMessage("system", render("compose", "system")), PromptMessage("user", asked)]

        return await self.json(messages(clip(notes, self._room(messages("")))), schema, 512)

    async def translate(self, text: str, language: str) -> str | None:
        messages = [
            PromptMessage("system", render("translate", "system", name_of(language))),
            PromptMessage("user", text),
        ]
        reply = await self._model(Request(messages, max_tokens=24 + count_tokens(text) * 2, temperature=0))
        translation = reply.text.strip().strip('"“”«» ')
        is_sound = reply.finish == "stop" and "<" not in translation and translation.count("\n") <= text.count("\n")
        return translation if translation and is_sound else None

    async def json(
        self, messages: Sequence[PromptMessage], schema: Mapping[str, Any], max_tokens: int
    ) -> dict[str, Any]:
        reply = await self._model(Request(messages, max_tokens=max_tokens, temperature=0, schema=schema))
        return loose_json(reply.text)

    def _room(self, messages: Sequence[PromptMessage]) -> int:
        return max(self._model.prompt_tokens - size(messages), 32)


def size(messages: Sequence[PromptMessage]) -> int:
    return sum(count_tokens(message.content) + MESSAGE_TOKENS for message in messages)


def closed(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def loose_json(text: str) -> dict[str, Any]:
    """An object inside prose or a code fence, one that was cut short, or lines of `name: value`."""
    if "{" in text:
        with suppress(ValueError, RecursionError):
            return dict(json.JSONDecoder(parse_float=jsontext.number).raw_decode(text, text.index("{"))[0])
    pairs = ((name.strip(), quoted or bare.strip()) for name, quoted, bare in _PAIR.findall(text[:4000]))
    return {name: value for name, value in pairs if value not in ("", "null")}


def _described(slot: Slot) -> str:
    choices = f" ({', '.join(map(str, slot.choices))})" if slot.choices else ""
    return shortened(slot.description, 200) + shortened(choices, 300)


def _answer_schema(slot: Slot) -> dict[str, Any]:
    if slot.kind == "choice":
        return {"type": ["string", "null"], "enum": [*map(str, slot.choices), None]}
    return {"type": ["string", "null"]}
