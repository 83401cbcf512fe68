"""The state that is shared during one attempt at a tree's turn."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from errandry.conversation.calls import Model
from errandry.conversation.clock import remembering
from errandry.conversation.context import Output, TurnContext
from errandry.formats import jsontext
from errandry.prompts.expressions import ExpressionError
from errandry.replies.tags.writing import TagWriter
from errandry.strategies.draft_data import draft_data
from errandry.strategies.tree.edits import as_text
from errandry.strategies.tree.output import WalkOutput
from errandry.strategies.tree.prompts import Prompts
from errandry.strategies.tree.reader import Reader
from errandry.strategies.tree.variables import failure
from errandry.strategies.tree.walk import Walk, WalkStep
from errandry.strategies.voice import Voice
from errandry.tasks.facts import Fact, name_key, task_facts
from errandry.tasks.parts import translated
from errandry.tasks.templates import fill, variables_in
from errandry.tasks.trees.model import QuestionNode, ReviewNode, ToolNode, Tree
from errandry.tasks.trees.routes import TreeError

NodeEvent = Mapping[str, Any]

_NOTES = {"title", "description", "default", "examples", "$defs", "definitions"}


class TreeTurn:
    def __init__(
        self, context: TurnContext, tree: Tree, walk: Walk, model: Model, reader: Reader, output: Output
    ) -> None:
        self.context, self.tree, self.walk, self.model, self.reader = context, tree, walk, model, reader
        facts = task_facts(context.task, context.tools)
        self.task_facts = [fact for fact in facts if isinstance(tree.nodes.get(fact.name), QuestionNode)]
        self.typed_facts = {fact.name: fact for fact in self.task_facts if _is_typed(fact)}
        in_json = {name for name, fact in self.typed_facts.items() if fact.type not in ("text", "date", "time")}
        self.prompts = Prompts(context, tree, walk, model.prompt_tokens, in_json)
        self.voice = Voice(reader, self.prompts.language)
        writer = TagWriter(output.write)
        if self.prompts.language:
            writer.language(self.prompts.language)
        self.output = WalkOutput(writer, walk.unsent, None if context.task.output_schema is None else self._data)
        self.held_events: list[NodeEvent] = []
        """Those of steps that cost nothing to work out again, which wait for the next commit."""
        self.refused = False
        """Whether the user has just said no to a review, without saying why."""
        self.ask_again: str | None = None
        """The question to ask again, because the current node's tool rejected its answer."""

    async def commit(self, *events: NodeEvent) -> None:
        held, self.held_events = self.held_events, []
        await self.reader.commit(self.walk.state(), [*held, *events])

    async def say(self, phrase: Mapping[str, str]) -> None:
        self.output.say(await self.voice.say(phrase))

    def localized(self, translations: Mapping[str, str]) -> str:
        """A node's text, in the user's language, with its variables filled."""
        return fill(translated(translations, self.prompts.language), self.prompts.values()).strip()

    def require_fields(self, name: str) -> None:
        """Fails the turn if the node's texts name a field that is missing."""
        used = {variable for text in self.tree.nodes[name].templates() for variable in variables_in(text)}
        variables = self.prompts.variables()
        for variable in sorted(used & self.tree.references):
            try:
                variables.value(variable)
            except ExpressionError as error:
                raise failure(f"Node {name!r}", f"{{{variable}}}", error) from None

    def reviewed(self, name: str, node: ReviewNode) -> WalkStep:
        if step := self.walk.latest_text(self.tree, node.of):
            return step
        raise TreeError("dead_end", f"Node {name!r} has nothing to review on this path. Fix the edges that reach it.")

    def is_locked(self, step: WalkStep | None) -> bool:
        """Whether the text of `step` is locked. With no step, it is a draft from before this walk."""
        if step:
            return self.tree.is_locked(step.node)
        return self.walk.locked if self.walk.unsent.draft is None else self.walk.unsent.is_locked

    def known_answers(self) -> dict[str, str]:
        """The inputs and built-in variables that are set. Each is the first answer to a question of its name."""
        answered = {step.node for step in self.walk.path}
        return {name: value for name, value in self.prompts.values().items() if value and name not in answered}

    def dated_context(self) -> TurnContext:
        """The context for reading a date out of an answer that may be days old."""
        said = self.prompts.said()
        return remembering(self.context, ((said.get(name, ""), at) for name, at in self.walk.sent_at.items()))

    def facts(self) -> dict[str, Any]:
        """The answers that are facts, with approvers' edits. One that an edit left inexact or unfit is none."""
        if not (self.walk.at or self.walk.path):  # An imported draft has facts, but no walk.
            return dict(self.context.facts)
        variables = self.prompts.variables()
        values, answered = variables.texts(), {name for name in self.walk.latest_nodes() if variables.is_exact((name,))}
        facts = {}
        for fact in self.task_facts:
            text, stored = values.get(fact.name), self.context.facts.get(fact.name)
            if fact.name not in answered or not text:
                continue
            if as_text(stored) == text:  # Its type may be that of a tool which this turn is not offered.
                facts[fact.name] = stored
            elif fact.fits(text):
                facts[fact.name] = text
            else:
                with suppress(ValueError, RecursionError):
                    facts |= {fact.name: value} if fact.fits(value := jsontext.loads(text)) else {}
        return facts

    def template(self, node: ToolNode, names: Iterable[str]) -> dict[str, Any]:
        """The node's arguments. Of `names`, those that it leaves out take the fact of their name."""
        facts = {name_key(name): f"{{{name}}}" for name in self.facts()}
        return {name: facts[name_key(name)] for name in names if name_key(name) in facts} | dict(node.arguments)

    async def _data(self, text: str) -> dict[str, Any]:
        return await draft_data(self.context, self.reader, text, self.facts())

    def stops(self) -> set[str]:
        """The nodes at which this turn is sure to end."""
        known = self.known_answers() | self.walk.known
        return {
            name
            for name, node in self.tree.nodes.items()
            if isinstance(node, ReviewNode) or (isinstance(node, QuestionNode) and name not in known)
        }


def _is_typed(fact: Fact) -> bool:
    return {key: value for key, value in fact.schema.items() if key not in _NOTES} not in ({}, {"type": "string"})


def started(node: str) -> NodeEvent:
    return {"type": "node.started", "node": node}


def completed(step: WalkStep) -> NodeEvent:
    return {"type": "node.completed", **step.model_dump(include={"node", "answer", "status"}, exclude_none=True)}
