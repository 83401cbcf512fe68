"""What the parts of one attempt at a turn share."""

from collections.abc import Mapping
from typing import Any

from errandry.calls import Model
from errandry.situation import Output, Situation
from errandry.strategies.tree.hearing import hear
from errandry.strategies.tree.prompts import Prompts
from errandry.strategies.tree.showing import Showing
from errandry.strategies.tree.walk import Step
from errandry.tags.writing import TagWriter
from errandry.tasks.parts import translated
from errandry.trees.model import QuestionNode, ReviewNode
from errandry.trees.routes import TreeError
from errandry.trees.templates import fill

Event = Mapping[str, Any]


class Turn:
    def __init__(self, situation: Situation, model: Model, output: Output) -> None:
        assert situation.task.tree, "only a task with a tree is walked"
        self.situation, self.model, self._output = situation, model, output
        self.tree = situation.task.tree
        self.walk = hear(self.tree, situation)
        self.prompts = Prompts(situation, self.tree, self.walk, model.prompt_tokens)
        writer = TagWriter(output.write)
        if self.prompts.language:
            writer.language(self.prompts.language)
        self.show = Showing(writer, self.walk.unsent)
        self.refused = False
        """Whether the user has just said no to a review, without saying why."""

    async def commit(self, *events: Event) -> None:
        await self._output.checkpoint(self.walk.state(), events)

    def worded(self, wording: Mapping[str, str], **extra: str) -> str:
        """A text for the user, in their language, with its variables filled."""
        return fill(translated(wording, self.prompts.language), self.prompts.values() | extra).strip()

    def reviewed(self, name: str, node: ReviewNode) -> Step:
        if step := self.walk.latest_text(self.tree, node.of):
            return step
        raise TreeError("dead_end", f"Node {name!r} has nothing to review on this path. Mend the edges that reach it.")

    def known_answers(self) -> dict[str, str]:
        """A question that is named like an input or a built-in variable is first answered by that, if it is set."""
        answered = self.walk.answers()
        return {name: value for name, value in self.prompts.values().items() if value and name not in answered}

    def stops(self) -> set[str]:
        """The nodes at which this turn is sure to end."""
        known = self.known_answers()
        return {
            name
            for name, node in self.tree.nodes.items()
            if isinstance(node, ReviewNode) or (isinstance(node, QuestionNode) and name not in known)
        }


def started(node: str) -> Event:
    return {"type": "node.started", "node": node}


def completed(step: Step) -> Event:
    return {"type": "node.completed", **step.model_dump(exclude_none=True)}
