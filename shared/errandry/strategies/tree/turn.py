"""The state that is shared during one attempt at a tree's turn."""

from collections.abc import Mapping
from typing import Any

from errandry.conversation.calls import Model
from errandry.conversation.context import Output, TurnContext
from errandry.replies.tags.writing import TagWriter
from errandry.strategies.tree.input import read_input
from errandry.strategies.tree.output import WalkOutput
from errandry.strategies.tree.prompts import Prompts
from errandry.strategies.tree.walk import WalkStep
from errandry.tasks.parts import translated
from errandry.tasks.trees.model import QuestionNode, ReviewNode
from errandry.tasks.trees.routes import TreeError
from errandry.tasks.trees.templates import fill

NodeEvent = Mapping[str, Any]


class TreeTurn:
    def __init__(self, context: TurnContext, model: Model, output: Output) -> None:
        assert context.task.tree, "only a task with a tree is walked"
        self.context, self.model, self._attempt_output = context, model, output
        self.tree = context.task.tree
        self.walk = read_input(self.tree, context)
        self.prompts = Prompts(context, self.tree, self.walk, model.prompt_tokens)
        writer = TagWriter(output.write)
        if self.prompts.language:
            writer.language(self.prompts.language)
        self.output = WalkOutput(writer, self.walk.unsent)
        self.refused = False
        """Whether the user has just said no to a review, without saying why."""
        self.ask_again: str | None = None
        """The question to ask again, because the current node's tool rejected its answer."""

    async def commit(self, *events: NodeEvent) -> None:
        await self._attempt_output.checkpoint(self.walk.state(), events)

    def localized(self, translations: Mapping[str, str], **extra: str) -> str:
        """A text for the user, in their language, with its variables filled."""
        return fill(translated(translations, self.prompts.language), self.prompts.values() | extra).strip()

    def reviewed(self, name: str, node: ReviewNode) -> WalkStep:
        if step := self.walk.latest_text(self.tree, node.of):
            return step
        raise TreeError("dead_end", f"Node {name!r} has nothing to review on this path. Fix the edges that reach it.")

    def known_answers(self) -> dict[str, str]:
        """The inputs and built-in variables that are set. Each is the first answer to a question of its name."""
        answered = {step.node for step in self.walk.path}
        return {name: value for name, value in self.prompts.values().items() if value and name not in answered}

    def stops(self) -> set[str]:
        """The nodes at which this turn is sure to end."""
        known = self.known_answers()
        return {
            name
            for name, node in self.tree.nodes.items()
            if isinstance(node, ReviewNode) or (isinstance(node, QuestionNode) and name not in known)
        }


def started(node: str) -> NodeEvent:
    return {"type": "node.started", "node": node}


def completed(step: WalkStep) -> NodeEvent:
    return {"type": "node.completed", **step.model_dump(exclude={"edit"}, exclude_none=True)}
