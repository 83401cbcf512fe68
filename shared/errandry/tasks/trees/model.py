"""A task's `tree`, as written in its file. Errors that span nodes and edges are found by `checks`."""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from errandry.tasks.documents.strictness import ClosedModel
from errandry.tasks.trees.templates import NAME, strings

MAX_NODES = 200
MAX_EDGES = 1000
CONDITIONS = ("contains", "equals", "regex", "status")

NodeName = Annotated[str, StringConstraints(pattern=f"^{NAME}$", max_length=100)]
NodeText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
EdgeStatus = Literal["denied", "failed", "unknown", "expired", "superseded", "rejected"]


def _by_language(value: Any) -> Any:
    return {"en": value} if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


# Text that the user reads: one string, or one for each language code.
LocalizedText = Annotated[
    Mapping[str, NodeText],
    Field(min_length=1),
    BeforeValidator(_by_language, json_schema_input_type=str | Mapping[str, str]),
]


class _Node(ClosedModel):
    def templates(self) -> Iterator[str]:
        """Every text of this node in which `{name}` is filled."""
        return strings([getattr(self, field, None) for field in ("prompt", "about", "text", "title", "arguments")])

    def user_texts(self) -> Iterator[str]:
        """The templates that are shown to the user."""
        return strings([getattr(self, field, None) for field in ("text", "title")])


class Example(ClosedModel):
    text: NodeText
    answer: NodeText


class PromptNode(_Node):
    """The model answers freely. With `alone` it sees this prompt only, and not the walk so far."""

    type: Literal["prompt"] = "prompt"
    prompt: NodeText
    alone: bool = False
    show: bool = False


class ChoiceNode(_Node):
    """The model picks one of `choices`. With `about` it sees that text only, after the `examples`."""

    type: Literal["choice"]
    prompt: NodeText
    choices: tuple[NodeText, ...] = Field(min_length=2, max_length=100)
    about: NodeText | None = None
    examples: tuple[Example, ...] = Field((), max_length=50)

    @model_validator(mode="after")
    def _examples_of_something(self) -> Self:
        if self.examples and self.about is None:
            raise ValueError("give `about`, the text that the `examples` stand for, such as {message}")
        return self


class DraftNode(_Node):
    """The next version of the draft: the model's answer to `prompt`, or `text` as it stands."""

    type: Literal["draft"]
    prompt: NodeText | None = None
    text: LocalizedText | None = None
    title: LocalizedText | None = None
    alone: bool = False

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
    """Asks `text` and waits. The user's next message is the answer."""

    type: Literal["question"]
    text: LocalizedText


class ReviewNode(_Node):
    """Shows the answer of `of` (by default the latest prompt or draft) and revises it until the user accepts it."""

    type: Literal["review"]
    of: NodeName | None = None
    text: LocalizedText | None = None


class ToolNode(_Node):
    """Proposes a tool call, explained by `text`, and waits for its result."""

    type: Literal["tool"]
    tool: NodeText
    arguments: Mapping[str, Any] = {}
    text: LocalizedText | None = None


def _prompt_by_default(value: Any) -> Any:
    return {"type": "prompt", **value} if isinstance(value, dict) else value


Node = PromptNode | ChoiceNode | DraftNode | MessageNode | QuestionNode | ReviewNode | ToolNode


class Edge(ClosedModel):
    """An edge with no condition is the else edge. An edge with a `limit` is ignored after that many uses."""

    source: str = Field(alias="from")
    to: str
    contains: NodeText | None = None
    equals: NodeText | None = None
    regex: str | None = Field(None, min_length=1, max_length=500)
    status: Annotated[
        tuple[EdgeStatus, ...], BeforeValidator(_listed, json_schema_input_type=EdgeStatus | list[EdgeStatus])
    ] = ()
    limit: int | None = Field(None, ge=1, le=1000)

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if sum(bool(getattr(self, name)) for name in CONDITIONS) > 1:
            raise ValueError("give an edge at most one of `contains`, `equals`, `regex` and `status`")
        return self

    @property
    def is_else(self) -> bool:
        return not (self.contains or self.equals or self.regex or self.status)


class Tree(ClosedModel):
    start: str = "init"
    nodes: Mapping[NodeName, Annotated[Node, Field(discriminator="type"), BeforeValidator(_prompt_by_default)]] = Field(
        min_length=1, max_length=MAX_NODES
    )
    edges: tuple[Edge, ...] = Field((), max_length=MAX_EDGES)
    max_steps: int = Field(MAX_NODES, ge=1, le=1000)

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
