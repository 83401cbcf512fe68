"""A conversation's position in its tree. A `Walk` is the JSON that is committed after every node."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from errandry.conversation.calls import Finish, ToolCall
from errandry.formats import patterns
from errandry.strategies.reading.checks import Reading
from errandry.strategies.reading.intents import Intent
from errandry.tasks.templates import variables_in
from errandry.tasks.trees.model import DraftNode, Edge, PromptNode, QuestionNode, Tree
from errandry.tasks.trees.routes import Condition, TreeError, caseless, dead_end, folded, pick


class Correction(BaseModel):
    """A variable's value after an edit. Unless `is_exact`, `new` has a note of the edit, and cannot go to a tool."""

    old: str
    new: str
    is_exact: bool = True


class Edit(BaseModel):
    """A call's arguments before and after its approver changed them."""

    proposed: dict[str, Any]
    ran: dict[str, Any]
    corrections: dict[str, Correction] = {}


class WalkStep(BaseModel):
    """A node that has run. `status` is set where a tool did not succeed, a review was refused, or a list has ended."""

    node: str
    answer: str
    status: str | None = None
    edit: Edit | None = None
    arguments: dict[str, Any] | None = None
    """Those of a tool's call."""
    is_json: bool = False
    """Whether the answer of a `set` or an `each` is a value other than a text."""


class Unsent(BaseModel):
    """Output for the user that has not yet been sent in an accepted reply."""

    messages: list[str] = []
    title: str | None = None
    draft: str | None = None
    is_locked: bool = False


class Feedback(BaseModel):
    """What the user has said about a text, not yet acted on. It is about the draft, or else the text under review."""

    text: str
    on_draft: bool
    intent: Intent | None = None
    is_early: bool = False
    """Whether it was sent before the text under review was shown."""
    begun: bool = False
    """Whether `node.started` has been reported for its revision."""


class Stuck(BaseModel):
    """Why the turn `turn_id` could not leave the latest step."""

    turn_id: str
    code: str
    detail: str


class Answers(BaseModel):
    """What the model has answered to the short calls of the turn `turn_id`, by each request's hash."""

    turn_id: str = ""
    by_request: dict[str, tuple[str, Finish]] = {}


class Walk(BaseModel):
    path: list[WalkStep] = []
    at: str | None = None
    """The node to run, or the one that is waiting for an answer. None before and after the walk."""
    begun: bool = False
    """Whether `node.started` has been reported for `at`."""
    is_leaving: bool = False
    """Whether `at` has its step in `path`, but a `when` of its edges has failed."""
    remaining: dict[str, list[WalkStep]] = {}
    """The steps that each running `each` has yet to give, last first, so that a step changes only the list's end."""
    locked: bool = False
    """Whether the conversation's stored draft is locked. It outlasts the walk, and `edit_draft` reads it."""
    taken: dict[str, int] = {}
    """How often each edge has been taken, by its index in the tree's `edges`."""
    message: str = ""
    """What the user has written, other than in answer to a node."""
    read_up_to: tuple[int, int] = (0, 0)
    """The latest history entry read: its exchange, and the number of tool results in that exchange so far."""
    asked: bool = False
    """Whether the user has been shown the question, review or proposal of `at`."""
    shown_at: float | None = None
    """When `at` was first shown, as a timestamp. A message sent earlier does not answer it.

    After a walk that called a tool, it is when that walk ended. A message sent earlier begins no new walk.
    """
    given: WalkStep | None = None
    """The answer to `at` from the user or a tool."""
    known: dict[str, str] = {}
    """Exact answers to questions that the walk has yet to reach. Each is used once."""
    call: ToolCall | None = None
    """The call that `at` waits for, as it was proposed. Its id is empty until a later turn has seen it."""
    sent_at: dict[str, float] = {}
    """When `message` and each question's latest answer were sent, as timestamps."""
    doubt: Reading | None = None
    """The value for the question of `at` that the user was asked to confirm."""
    feedback: Feedback | None = None
    arguments: dict[str, Any] = {}
    """Arguments for the tool of `at` that the model wrote."""
    unsent: Unsent = Unsent()
    stuck: Stuck | None = None
    answers: Answers | None = None

    def state(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={"answers"})

    def adopt(self, tree: Tree) -> None:
        """Forgets the nodes that an earlier version of the task had, and this one has not."""
        self.path = [step for step in self.path if step.node in tree.nodes]
        if self.at and self.at not in tree.nodes:
            self.at, self.given, self.feedback, self.call, self.is_leaving = None, None, None, None, False

    def restarted(self, tree: Tree, message: str) -> "Walk":
        return Walk(at=tree.start, message=message, read_up_to=self.read_up_to, locked=self.locked)

    def rewound(self, tree: Tree, place: int) -> "Walk":
        """The walk as it was before the step at `place`. It knows the values that later questions collected."""
        undone, taken = self.path[place:], dict(self.taken)
        for source, target in pairwise([*(step.node for step in undone), self.at or ""]):
            edges = (str(index) for index, edge in tree.exits[source].items() if edge.to == target)
            if edge := next(filter(taken.get, edges), None):
                taken[edge] -= 1
        answers = {s.node: s.answer for s in reversed(undone) if _collects_a_value(tree.nodes[s.node])}
        kept = {"path": self.path[:place], "at": undone[0].node, "taken": taken, "sent_at": self.sent_at}
        return self.restarted(tree, self.message).model_copy(update=kept | {"known": self.known | answers})

    def latest_nodes(self) -> list[str]:
        """The nodes that have run, in the order of their latest steps."""
        return list(dict.fromkeys(step.node for step in reversed(self.path)))[::-1]

    def latest_text(self, tree: Tree, of: str | None = None) -> WalkStep | None:
        """The latest step of the node `of`, or else of any prompt or draft."""
        steps = (step for step in reversed(self.path) if isinstance(tree.nodes[step.node], PromptNode | DraftNode))
        return next((step for step in steps if of in (None, step.node)), None)

    def latest_draft(self, tree: Tree) -> WalkStep | None:
        return next((step for step in reversed(self.path) if isinstance(tree.nodes[step.node], DraftNode)), None)

    def exits(self, tree: Tree, node: str, status: str | None = None) -> Mapping[int, Edge]:
        """The edges that a step with `status` may take. An edge with no `status` is never taken after a failure."""
        return {
            place: edge
            for place, edge in tree.exits[node].items()
            if (status in edge.status if status else not edge.status)
            and (edge.limit is None or self.taken.get(str(place), 0) < edge.limit)
        }

    def route(self, tree: Tree, step: WalkStep, holds: Callable[[Edge], object]) -> int | None:
        """The index of the edge that `step` takes, or None if the walk ends. `holds` tries an edge's `when`."""
        exits = self.exits(tree, step.node, step.status)
        place = pick(((place, _condition(edge, holds)) for place, edge in exits.items()), step.answer)
        if place is None and (exits or step.status in ("failed", "unknown")):
            raise dead_end(step.node, f"{step.status}: {step.answer}" if step.status else step.answer)
        return place

    def follow(self, tree: Tree, place: int | None) -> None:
        self.at = None if place is None else tree.edges[place].to
        self.asked = False
        if place is not None:
            self.taken[str(place)] = self.taken.get(str(place), 0) + 1


def _condition(edge: Edge, holds: Callable[[Edge], object]) -> Condition | None:
    if edge.when:
        return lambda _: holds(edge)
    return None if edge.is_else or edge.status else partial(_matches, edge)


def _matches(edge: Edge, answer: str) -> bool:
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


def _collects_a_value(node: object) -> bool:
    """Any other question may confirm an earlier answer, and must be asked again once that has changed."""
    if not (isinstance(node, QuestionNode) and node.expects):
        return False
    texts = [node.text] if isinstance(node.text, str) else node.text.values()
    return node.expects.own_type != "boolean" and not node.expects.choices and not any(map(variables_in, texts))
