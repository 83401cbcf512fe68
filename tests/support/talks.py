"""A conversation with the guided strategy, kept as the store would keep it, with no process behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from errandry.conversation.calls import Completion, Model, Request, ToolCall
from errandry.conversation.context import CurrentDraft, Entry, ToolSpec, TurnContext
from errandry.formats import jsontext
from errandry.replies.validation import ValidReply, validate_reply
from errandry.strategies import guided
from errandry.tasks.loading import parse_task
from errandry.tasks.model import Task

NOW = datetime(2031, 3, 5, 9, 30, tzinfo=UTC)  # A Wednesday.


def make_task(facts: Mapping[str, Any], tools: Sequence[ToolSpec] = (), **fields: Any) -> Task:
    return parse_task(
        {
            "name_for_system": "errand",
            "definition_for_system": "The user has an errand",
            "final_instruction": "Write it up",
            "infos_to_extract": [
                {"info_name": name, "description": f"The {name}"}
                | (each if isinstance(each, dict) else {"description": each})
                for name, each in facts.items()
            ],
            "tools": [{"tool_name": tool.name, "usage_description": tool.description} for tool in tools],
        }
        | fields
    )


def make_tool(
    name: str, required: Mapping[str, Any], optional: Mapping[str, Any] = {}, usage: str = "Do it"
) -> ToolSpec:
    return ToolSpec(name, usage, {"type": "object", "properties": {**required, **optional}, "required": [*required]})


class FakeModel:
    """Answers each key of a call's schema from `fields`, three characters at a time.

    A draft's title and text have defaults. So has the choice of a tool: the first one before a draft, and none after.
    """

    takes_grammar = native_tools = False

    def __init__(self, prompt_tokens: int = 3000, **fields: Any) -> None:
        self.fields = {"title": "Boiler mended", "text": "The text."} | fields
        self.once: Mapping[str, Any] = {}
        self.raw: str | None = None
        self.prompt_tokens = prompt_tokens
        self.requests: list[Request] = []

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self.requests.append(request)
        keys, fields = request.schema["properties"], self.fields | self.once
        if "tool" in keys and "Request:" in request.messages[-1].content:
            fields = {"tool": keys["tool"]["enum"][0]} | fields
        if "enum" in keys.get("text", {}):
            fields = fields.get("takes_draft", {})
        text = self.raw or jsontext.spaced({name: fields.get(name) for name in keys})
        for start in range(0, len(text), 3) if on_text else ():
            on_text(text[start : start + 3])
        return Completion(text, "stop")

    @property
    def prompt(self) -> str:
        return "\n".join(message.content for message in self.requests[-1].messages)


class Talk:
    def __init__(self, task: Task, model: Model, tools: Sequence[ToolSpec] = (), **fields: Any) -> None:
        self.model = model
        self.context = TurnContext(task, [], NOW, "You are Pip.", tools=tools, **fields)
        self.parts: list[str] = []
        self._exchange = 0
        self.now = NOW

    def write(self, text: str) -> None:
        self.parts.append(text)

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        self.context = replace(self.context, state=state)

    def add(self, role: Any, text: str, **fields: Any) -> None:
        """Stores a message without answering it, as an import or a failed turn does."""
        history = self.context.history
        if role == "user" and history and history[-1].role == "assistant" and history[-1].call:
            self.add("tool", "", call=history[-1].call, status="superseded")
        self._exchange += role == "user"
        oldest = self._exchange - (self.context.task.max_history_entries or self._exchange)
        self.now += timedelta(seconds=1)
        fields.setdefault("created_at", self.now)
        entries = [*self.context.history, Entry(role, text, max(self._exchange, 1), **fields)]
        self.context = replace(self.context, history=[entry for entry in entries if entry.exchange >= oldest])

    async def say(self, text: str, reads: Mapping[str, Any] = {}, **fields: Any) -> ValidReply:
        """`reads` is what the model answers in this turn."""
        self.add("user", text, **fields)
        return await self.answer(reads)

    async def settle(self, status: str, result: str = "", reads: Mapping[str, Any] = {}, **edits: Any) -> ValidReply:
        call = self.context.history[-1].call
        assert call
        self.add("tool", result, call=replace(call, arguments={**call.arguments, **edits}), status=status)
        return await self.answer(reads)

    async def answer(self, reads: Mapping[str, Any] = {}) -> ValidReply:
        self.parts, old, self.model.once = [], self.context, reads
        ending = await guided.answer(old, self.model, self)
        reply = validate_reply("".join(self.parts), ending.finish, old.tools, old.draft is not None, old.task)
        assert isinstance(reply, ValidReply), (reply, self.parts)
        draft = (
            CurrentDraft(old.draft.version + 1 if old.draft else 1, reply.title, reply.draft) if reply.draft else None
        )
        state = jsontext.loads(jsontext.dumps(ending.state))
        self.context = replace(
            old, state=state, facts=ending.facts, draft=draft or old.draft, language=reply.language or old.language
        )
        call = ToolCall("call", reply.tool, reply.arguments or {}) if reply.tool else None
        self.add("assistant", reply.message, call=call, draft_version=draft and draft.version)
        return reply
