"""A conversation with a tree task, kept in memory, so that a test can crash or cancel it at any commit."""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from errandry.calls import Completion, Request, ToolCall
from errandry.situation import Draft, Entry, Situation, ToolSpec, User
from errandry.strategies import answer
from errandry.tasks.loading import parse_task
from errandry.tasks.model import Task
from errandry.verdicts import Accepted, judge


def tree_task(nodes: Mapping[str, Any], *edges: Any, fields: Mapping[str, Any] | None = None, **tree: Any) -> Task:
    """The first node starts. An edge is `(from, to)` or `(from, to, {condition})`; with none, the nodes are a chain."""
    names = list(nodes)
    listed = [{"from": a, "to": b, **dict(*rest)} for a, b, *rest in edges or itertools.pairwise(names)]
    document = {"name_for_system": "walk", "definition_for_system": "The user wants help", **(fields or {})}
    return parse_task(document | {"tree": {"start": names[0], "nodes": dict(nodes), "edges": listed, **tree}})


class Replies:
    """A model that gives these replies in order, a character at a time."""

    takes_grammar = False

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
        self.draft: Draft | None = None
        self.pending: ToolCall | None = None
        self.cancel_at: Mapping[str, Any] | None = None
        self._exchange = self.turns = 0
        self._raw: list[str] = []

    @property
    def path(self) -> list[tuple[str, str]]:
        return [(step["node"], step["answer"]) for step in self.state.get("path", [])]

    async def say(self, text: str, action: str | None = None) -> Accepted:
        if self.pending:
            self.settle("superseded")
        self._exchange += 1
        self.history.append(Entry("user", text, self._exchange, action=action))
        return await self.turn()

    def settle(self, status: str, text: str = "") -> None:
        assert self.pending
        self.history.append(Entry("tool", text, self._exchange, call=self.pending, status=status))
        self.pending = None

    async def decide(self, status: str, text: str = "") -> Accepted:
        self.settle(status, text)
        return await self.turn()

    async def turn(self) -> Accepted:
        """A new turn for the latest entry. Called again after a failure, it is a retry."""
        self.turns += 1
        for _ in range(100):
            self._raw = []
            try:
                ending = await answer(self._situation(), "single", self.model, self)
                break
            except Stopped:
                if self.cancel_at in self.events:
                    self.cancel_at = None
                    raise
        else:
            raise AssertionError(f"The walk makes no progress: {self.events[-3:]}")
        reply = judge("".join(self._raw), ending.finish, self.tools, self.draft is not None)
        assert isinstance(reply, Accepted), reply
        self.state = json.loads(json.dumps(ending.state))
        self.language = self.language or reply.language
        if reply.draft:
            before = self.draft or Draft(0, None, "")
            self.draft = Draft(before.version + 1, reply.title or before.title, reply.draft)
        self.pending = ToolCall("call", reply.tool, reply.arguments or {}) if reply.tool else None
        self.history.append(Entry("assistant", reply.message, self._exchange, call=self.pending))
        return reply

    def write(self, text: str) -> None:
        self._raw.append(text)

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        self.state = json.loads(json.dumps(state))
        self.events += events
        if self.cancel_at in events or (self.crashes and "stuck" not in state):
            raise Stopped

    def _situation(self) -> Situation:
        return Situation(
            self.task,
            list(self.history),
            datetime(2030, 5, 6, tzinfo=UTC),
            "You are a careful assistant.",
            turn_id=f"turn-{self.turns}",
            tools=self.tools,
            user=User(name="Ada"),
            inputs=self.inputs,
            language=self.language,
            draft=self.draft,
            state=self.state,
        )
