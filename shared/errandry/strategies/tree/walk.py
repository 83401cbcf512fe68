"""Where a conversation stands in its tree. A `Walk` is the JSON that is committed after every node."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import BaseModel

from errandry import patterns
from errandry.strategies.tree.intents import Intent
from errandry.trees.model import DraftNode, Edge, PromptNode, Tree
from errandry.trees.routes import Condition, TreeError, caseless, dead_end, folded, pick


class Step(BaseModel):
    """A node that has run. `status` is set where a tool did not succeed, or a review was refused."""

    node: str
    answer: str
    status: str | None = None


class Unsent(BaseModel):
    """What the walk has produced for the user, but no accepted reply has carried yet."""

    messages: list[str] = []
    title: str | None = None
    draft: str | None = None


class Remark(BaseModel):
    """What the user has said about a text, not yet acted on. It is about the draft, or else the text under review."""

    text: str
    on_draft: bool
    intent: Intent | None = None
    begun: bool = False
    """Whether `node.started` has been reported for its revision."""


class Stuck(BaseModel):
    """Why the turn `turn_id` could not leave the latest step."""

    turn_id: str
    code: str
    detail: str


class Walk(BaseModel):
    path: list[Step] = []
    at: str | None = None
    """The node to run, or waited at. None before the walk and after it."""
    begun: bool = False
    """Whether `node.started` has been reported for `at`."""
    taken: dict[int, int] = {}
    """How often each edge with a limit has been taken."""
    message: str = ""
    """What the user has written, other than in answer to a node."""
    heard: tuple[int, int] = (0, 0)
    """The latest history entry taken in: its exchange, and the number of tool results in that exchange so far."""
    asked: bool = False
    """Whether the user has been shown the question, review or proposal of `at`."""
    given: Step | None = None
    """The answer to `at` that came from outside."""
    remark: Remark | None = None
    arguments: dict[str, Any] = {}
    """Arguments for the tool of `at` that the model wrote."""
    unsent: Unsent = Unsent()
    stuck: Stuck | None = None

    def state(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def answers(self) -> dict[str, str]:
        return {step.node: step.answer for step in self.path}

    def latest_text(self, tree: Tree, of: str | None = None) -> Step | None:
        """The latest step of the node `of`, or else of any prompt or draft."""
        steps = (step for step in reversed(self.path) if isinstance(tree.nodes[step.node], PromptNode | DraftNode))
        return next((step for step in steps if of in (None, step.node)), None)

    def latest_draft(self, tree: Tree) -> Step | None:
        return next((step for step in reversed(self.path) if isinstance(tree.nodes[step.node], DraftNode)), None)

    def exits(self, tree: Tree, node: str, status: str | None = None) -> Mapping[int, Edge]:
        """The edges still open to a step of that status. One that names no status never follows a failure."""
        return {
            place: edge
            for place, edge in tree.exits[node].items()
            if (status in edge.status if status else not edge.status)
            and (edge.limit is None or self.taken.get(place, 0) < edge.limit)
        }

    def route(self, tree: Tree, step: Step) -> int | None:
        """The place of the edge that `step` takes, or None if the walk ends with it. A `regex` makes this block."""
        exits = self.exits(tree, step.node, step.status)
        place = pick(((place, _condition(edge)) for place, edge in exits.items()), step.answer)
        if place is None and (exits or step.status in ("failed", "unknown")):
            raise dead_end(step.node, f"{step.status}: {step.answer}" if step.status else step.answer)
        return place

    def follow(self, tree: Tree, place: int | None) -> None:
        self.at = None if place is None else tree.edges[place].to
        self.asked = False
        if place is not None and tree.edges[place].limit:
            self.taken[place] = self.taken.get(place, 0) + 1


def _condition(edge: Edge) -> Condition | None:
    return None if edge.is_else or edge.status else partial(_holds, edge)


def _holds(edge: Edge, answer: str) -> bool:
    if edge.contains:
        return caseless(edge.contains) in caseless(answer)
    if edge.equals:
        return folded(edge.equals) == folded(answer)
    try:
        return patterns.search(edge.regex or "", answer)
    except TimeoutError:
        raise TreeError(
            "regex_timeout",
            f"The `regex` of the edge from {edge.source!r} to {edge.to!r} ran for more than "
            f"{patterns.MATCH_SECONDS} s. Simplify it.",
        ) from None
