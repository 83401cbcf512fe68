"""A conversation with a tree task, kept in memory, so that a test can crash or cancel it at any commit."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from errandry.conversation.calls import Completion, Request, ToolCall, UnusableReply
from errandry.conversation.context import CurrentDraft, Ending, Entry, Repair, ToolSpec, TurnContext, User
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.replies.validation import InvalidReply, ValidReply, validate_reply
from errandry.strategies import answer
from errandry.tasks.loading import parse_task
from errandry.tasks.model import Task


def tree_task(nodes: Mapping[str, Any], *edges: Any, fields: Mapping[str, Any] | None = None, **tree: Any) -> Task:
    """The first node starts. An edge is `(from, to)` or `(from, to, {condition})`; with none, the nodes are a chain."""
    names = list(nodes)
    listed = [{"from": a, "to": b, **dict(*rest)} for a, b, *rest in edges or itertools.pairwise(names)]
    document = {"name_for_system": "walk", "definition_for_system": "The user wants help", **(fields or {})}
    return parse_task(document | {"tree": {"start": names[0], "nodes": dict(nodes), "edges": listed, **tree}})


def intent(name: str) -> str:
    return f'{{"intent": "{name}"}}'


ACCEPT, REFUSE, CHANGE, QUESTION, SKIP, OTHER = map(intent, ("accept", "refuse", "change", "question", "skip", "other"))


class Replies:
    """A model that gives these replies in order, a character at a time."""

    takes_grammar = native_tools = False

    def __init__(self, *replies: str | Completion | Exception, prompt_tokens: int = 4000) -> None:
        self.left, self.prompt_tokens = list(replies), prompt_tokens
        self.requests: list[Request] = []

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        self.requests.append(request)
        reply = self.left.pop(0)
        if isinstance(reply, Exception):
            raise reply
        completion = Completion(reply, "stop") if isinstance(reply, str) else reply
        for character in completion.text if on_text else "":
            on_text(character)
        return completion

    @property
    def prompts(self) -> list[str]:
        return [request.messages[-1].content for request in self.requests]


class Stopped(Exception):
    """The attempt ended right after a commit."""


class Conversation:
    """With `crashes`, every commit is followed by a crash and a new attempt at the same turn."""

    def __init__(
        self,
        task: Task,
        model: Any,
        tools: Sequence[ToolSpec] = (),
        inputs: Mapping[str, Any] | None = None,
        language: str | None = None,
        crashes: bool = False,
    ) -> None:
        self.task, self.model, self.tools, self.inputs = task, model, tools, inputs or {}
        self.language, self.crashes = language, crashes
        self.history: list[Entry] = []
        self.state: dict[str, Any] = {}
        self.events: list[Mapping[str, Any]] = []
        self.draft: CurrentDraft | None = None
        self.facts: Mapping[str, Any] = {}
        self.repair: Repair | None = None
        self.pending: ToolCall | None = None
        self.cancel_at: Mapping[str, Any] | None = None
        self._exchange = self.turns = 0
        self._raw: list[str] = []
        self.now = datetime(2030, 5, 6, tzinfo=UTC)

    @property
    def path(self) -> list[tuple[str, str]]:
        return [(step["node"], step["answer"]) for step in self.state.get("path", [])]

    async def say(
        self, text: str, action: str | None = None, sent_at: datetime | None = None, **fields: Any
    ) -> ValidReply:
        """A message with an earlier `sent_at` has waited in the queue."""
        if self.pending:
            self.settle("superseded")
        self._exchange += 1
        self.history.append(
            Entry("user", text, self._exchange, action=action, created_at=sent_at or self.tick(), **fields)
        )
        return await self.turn()

    def tick(self) -> datetime:
        self.now += timedelta(seconds=1)
        return self.now

    def settle(self, status: str, text: str = "", /, **edits: Any) -> None:
        assert self.pending
        call = replace(self.pending, arguments={**self.pending.arguments, **edits})
        self.history.append(Entry("tool", text, self._exchange, call=call, status=status))
        self.pending = None

    async def decide(self, status: str, text: str = "", /, **edits: Any) -> ValidReply:
        self.settle(status, text, **edits)
        return await self.turn()

    async def turn(self) -> ValidReply:
        """A new turn for the latest entry. Called again after a failure, it is a retry."""
        self.turns, self.repair = self.turns + 1, None
        ending, reply = await self._attempt()
        if isinstance(reply, InvalidReply):
            self.repair = Repair("".join(self._raw), reply.detail)
            assert reply.code == "invalid_data", reply
            ending, reply = await self._attempt()
        if isinstance(reply, InvalidReply):
            raise ErrandryError(reply.code, reply.detail)
        self.state = jsontext.loads(jsontext.dumps(ending.state))
        self.facts = self.facts if ending.facts is None else ending.facts
        self.language = reply.language or self.language
        if reply.draft:
            before = self.draft or CurrentDraft(0, None, "")
            self.draft = CurrentDraft(before.version + 1, reply.title or before.title, reply.draft, reply.data)
        self.pending = ToolCall("call", reply.tool, reply.arguments or {}) if reply.tool else None
        self.history.append(
            Entry("assistant", reply.message, self._exchange, call=self.pending, created_at=self.tick())
        )
        return reply

    async def _attempt(self) -> tuple[Ending, ValidReply | InvalidReply]:
        for _ in range(100):
            self._raw = []
            try:
                ending = await answer(self._context(), "single", self.model, self)
            except UnusableReply as error:
                return Ending(), InvalidReply(error.code, error.detail)
            except Stopped:
                if self.cancel_at in self.events:
                    self.cancel_at = None
                    raise
            else:
                raw, has_draft = "".join(self._raw), self.draft is not None
                return ending, validate_reply(raw, ending.finish, self.tools, has_draft, self.task)
        raise AssertionError(f"The walk makes no progress: {self.events[-3:]}")

    def write(self, text: str) -> None:
        self._raw.append(text)

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        self.state = jsontext.loads(jsontext.dumps(state))
        self.events += events
        if self.cancel_at in events or (self.crashes and "stuck" not in state):
            raise Stopped

    def _context(self) -> TurnContext:
        return TurnContext(
            self.task,
            list(self.history),
            self.now,
            "You are a careful assistant.",
            turn_id=f"turn-{self.turns}",
            tools=self.tools,
            user=User(name="Ada"),
            inputs=self.inputs,
            language=self.language,
            draft=self.draft,
            state=self.state,
            repair=self.repair,
            facts=self.facts,
        )
