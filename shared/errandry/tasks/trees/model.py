"""A task's `tree`, as written in its file. Errors that span nodes and edges are found by `checks`."""

import json
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from errandry.tasks import typed
from errandry.tasks.documents.strictness import ClosedModel
from errandry.tasks.parts import Expected, Text
from errandry.tasks.templates import NAME, parts_of, strings, variables_in

MAX_NODES = 200
MAX_EDGES = 1000
CONDITIONS = ("contains", "equals", "regex", "when", "status")
MAX_STEPS = 5000

NodeName = Annotated[str, StringConstraints(pattern=f"^{NAME}$", max_length=100)]
EdgeStatus = Literal["denied", "failed", "unknown", "expired", "superseded", "rejected", "done"]


def _by_language(value: Any) -> Any:
    return {"en": value} if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_source(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


Expression = Annotated[
    Text, Field(max_length=2000), BeforeValidator(_as_source, json_schema_input_type=str | float | bool)
]
# Text that the user reads: one string, or one for each language code.
LocalizedText = Annotated[
    Mapping[str, Text],
    Field(min_length=1),
    BeforeValidator(_by_language, json_schema_input_type=str | Mapping[str, str]),
]


class _Node(ClosedModel):
    def templates(self) -> Iterator[str]:
        """Every text of this node in which `{name}` is filled."""
        return strings([getattr(self, field, None) for field in ("prompt", "about", "text", "title", "arguments")])

    @property
    def expression(self) -> str | None:
        return None

    def user_texts(self) -> Iterator[str]:
        """The templates that are shown to the user."""
        return strings([getattr(self, field, None) for field in ("text", "title")])


class Example(ClosedModel):
    text: Text
    answer: Text


class PromptNode(_Node):
    """The model answers freely, or in JSON that meets `output_schema`. With `alone` it sees this prompt only."""

    type: Literal["prompt"] = "prompt"
    prompt: Text
    alone: bool = False
    show: bool = False
    output_schema: dict[str, Any] | None = None

    _valid_schema = field_validator("output_schema")(typed.valid_output_schema)


class ChoiceNode(_Node):
    """The model picks one of `choices`. With `about` it sees that text only, after the `examples`."""

    type: Literal["choice"]
    prompt: Text
    choices: tuple[Text, ...] = Field(min_length=2, max_length=100)
    about: Text | None = None
    examples: tuple[Example, ...] = Field((), max_length=50)

    @model_validator(mode="after")
    def _examples_of_something(self) -> Self:
        if self.examples and self.about is None:
            raise ValueError("give `about`, the text that the `examples` stand for, such as {message}")
        return self


class DraftNode(_Node):
    """The next version of the draft: the model's answer to `prompt`, or `text` as it stands.

    Neither the model nor a token changes one that is `locked`. That is the default for a `text` that is not reviewed.
    """

    type: Literal["draft"]
    prompt: Text | None = None
    text: LocalizedText | None = None
    title: LocalizedText | None = None
    alone: bool = False
    locked: bool | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.prompt is None) == (self.text is None):
            raise ValueError("give a draft either `prompt` or `text`")
        return self


class MessageNode(_Node):
    """Says `text` to the user and goes on."""

    type: Literal["message"]
    text: LocalizedText


class QuestionNode(_Node):
    """Asks `text` and waits. The user's next message is the answer, or the value in it that `expects` describes."""

    type: Literal["question"]
    text: LocalizedText
    expects: Expected | None = None


class ReviewNode(_Node):
    """Shows the answer of `of` (by default the latest prompt or draft) and revises it until the user accepts it."""

    type: Literal["review"]
    of: NodeName | None = None
    text: LocalizedText | None = None


class ToolNode(_Node):
    """Proposes a tool call, explained by `text`, and waits for its result."""

    type: Literal["tool"]
    tool: Text
    arguments: Mapping[str, Any] = {}
    text: LocalizedText | None = None


class SetNode(_Node):
    """Answers with `value`, a Jinja expression."""

    type: Literal["set"]
    value: Expression

    @property
    def expression(self) -> str:
        return self.value


class EachNode(_Node):
    """Answers with the next item of the list `of`, a Jinja expression. After the last, its status is `done`."""

    type: Literal["each"]
    of: Expression

    @property
    def expression(self) -> str:
        return self.of


def _prompt_by_default(value: Any) -> Any:
    return {"type": "prompt", **value} if isinstance(value, dict) else value


Node = PromptNode | ChoiceNode | DraftNode | MessageNode | QuestionNode | ReviewNode | ToolNode | SetNode | EachNode
Nodes = Mapping[NodeName, Annotated[Node, Field(discriminator="type"), BeforeValidator(_prompt_by_default)]]


class Edge(ClosedModel):
    """An edge with no condition is the else edge. An edge with a `limit` is ignored after that many uses."""

    source: str = Field(alias="from")
    to: str
    contains: Text | None = None
    equals: Text | None = None
    regex: str | None = Field(None, min_length=1, max_length=500)
    when: Expression | None = None
    status: Annotated[
        tuple[EdgeStatus, ...], BeforeValidator(_listed, json_schema_input_type=EdgeStatus | list[EdgeStatus])
    ] = ()
    limit: int | None = Field(None, ge=1, le=1000)

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if sum(bool(getattr(self, name)) for name in CONDITIONS) > 1:
            raise ValueError("give an edge at most one of `contains`, `equals`, `regex`, `when` and `status`")
        return self

    @property
    def is_else(self) -> bool:
        return not any(getattr(self, name) for name in CONDITIONS)


class Tree(ClosedModel):
    start: str = "init"
    nodes: Nodes = Field(min_length=1, max_length=MAX_NODES)
    edges: tuple[Edge, ...] = Field((), max_length=MAX_EDGES)
    max_steps: int | None = Field(None, ge=1, le=MAX_STEPS)

    @cached_property
    def step_limit(self) -> int:
        return self.max_steps or (MAX_STEPS if self.loops else MAX_NODES)

    @cached_property
    def references(self) -> frozenset[str]:
        """The variables of the texts that name a field of a node, such as `order.result.id`."""
        used = {
            variable for node in self.nodes.values() for text in node.templates() for variable in variables_in(text)
        }
        return frozenset(name for name in used if len(parts := parts_of(name)) > 1 and parts[0] in self.nodes)

    @cached_property
    def loops(self) -> Mapping[str, set[str]]:
        """The body of each `each` node: the nodes that are reached only by way of one of its items."""
        return {
            name: self.after(name, {name}) - self.reached_without(name, ["done"]) - {name}
            for name, node in self.nodes.items()
            if isinstance(node, EachNode)
        }

    def shortest_round(self, name: str) -> int:
        """The fewest steps that the `each` node `name` takes for an item."""
        steps, nodes, unseen = 0, {name}, {name, *self.loops[name]}
        while nodes and name in unseen:
            nodes = {edge.to for node in nodes for edge in self.exits[node].values()} & unseen
            steps, unseen = steps + 1, unseen - nodes
        return steps

    def is_locked(self, name: str) -> bool:
        node = self.nodes[name]
        if not isinstance(node, DraftNode):
            return False
        if node.locked is not None or node.text is None:
            return bool(node.locked)
        texts = {other for other, each in self.nodes.items() if isinstance(each, PromptNode | DraftNode)}
        later, as_latest = self.after(name), self.after(name, texts)
        reviews = ((other, each.of) for other, each in self.nodes.items() if isinstance(each, ReviewNode))
        return not any(other in later if of == name else not of and other in as_latest for other, of in reviews)

    @property
    def tool_names(self) -> tuple[str, ...]:
        return tuple(sorted({node.tool for node in self.nodes.values() if isinstance(node, ToolNode)}))

    @cached_property
    def exits(self) -> Mapping[str, Mapping[int, Edge]]:
        """Each node's outgoing edges, in file order, keyed by their index in `edges`."""
        exits: dict[str, dict[int, Edge]] = {name: {} for name in self.nodes}
        for place, edge in enumerate(self.edges):
            if edge.source in self.nodes and edge.to in self.nodes:
                exits[edge.source][place] = edge
        return exits

    def reached_without(self, name: str, statuses: Container[str]) -> set[str]:
        """The nodes that some path enters before `name` has run, or after it has ended with one of `statuses`."""
        ends = (edge.to for edge in self.exits[name].values() if any(status in statuses for status in edge.status))
        found = {self.start, *ends} & self.nodes.keys()
        return found.union(*(self.after(first, {name}) for first in found - {name}))

    def after(self, name: str, stop_at: Container[str] = ()) -> set[str]:
        """The nodes that can follow `name`, not looking past those in `stop_at`."""
        found: set[str] = set()
        frontier = [name]
        while frontier:
            for edge in self.exits[frontier.pop()].values():
                if edge.to not in found:
                    found.add(edge.to)
                    if edge.to not in stop_at:
                        frontier.append(edge.to)
        return found
