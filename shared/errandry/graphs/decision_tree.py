"""`DecisionTree` and `AsyncDecisionTree`, with the interface of NREL's elm."""

import asyncio
import inspect
import itertools
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import networkx as nx

from errandry.errors import ErrandryError
from errandry.graphs.printout import printout
from errandry.trees.routes import TreeError, check_steps, dead_end, pick
from errandry.trees.templates import fill

MAX_STEPS = 100


class _Walker:
    """All of a tree but the waiting, which one subclass does by blocking and the other by awaiting."""

    def __init__(self, graph: "nx.DiGraph[Any]", max_steps: int = MAX_STEPS) -> None:
        if not isinstance(graph, nx.DiGraph) or graph.is_multigraph():
            raise TreeError("invalid_tree", f"A tree needs a networkx.DiGraph, not a {type(graph).__name__}.")
        if not callable(getattr(graph.graph.get("api"), "chat", None)):
            raise TreeError(
                "invalid_tree", "The graph needs an `api` with a `chat` method: DiGraph(api=errandry.ChatClient())."
            )
        self.graph = graph
        self.max_steps = max_steps
        self.history: list[Hashable] = []

    def __getitem__(self, key: Any) -> dict[str, Any]:
        """A node's attributes, with its latest `response`; or those of the edge `(source, target)`."""
        if key in self.graph:
            return self.graph.nodes[key]
        if isinstance(key, tuple) and len(key) == 2 and self.graph.has_edge(*key):
            return self.graph.edges[key]
        raise KeyError(f"The graph has no node or edge {key!r}.")

    @property
    def api(self) -> Any:
        return self.graph.graph["api"]

    @property
    def messages(self) -> list[dict[str, str]]:
        messages: list[dict[str, str]] = self.api.messages
        return messages

    @property
    def all_messages_txt(self) -> str:
        return printout(self.messages)

    def _enter(self, node: Hashable) -> str:
        """Checks the node before a model call is paid for, and returns its prompt."""
        if node not in self.graph:
            raise TreeError("invalid_tree", f"The graph has no node {node!r}. Add it, or start from another.")
        template = self[node].get("prompt")
        if not isinstance(template, str):
            raise TreeError("invalid_tree", f"Node {node!r} has no prompt. Give it a `prompt` that is a string.")
        conditions = [condition for _, condition in self._ways(node)]
        if not all(condition is None or callable(condition) for condition in conditions):
            raise TreeError("invalid_tree", f"An edge from node {node!r} has a `condition` that is not a function.")
        if len(conditions) > 1 and all(condition is None for condition in conditions):
            raise TreeError("invalid_tree", f"Node {node!r} has only else edges. Give all but one a `condition`.")
        prompt = _formatted(node, template, {key: value for key, value in self.graph.graph.items() if key != "api"})
        self.history.append(node)
        return prompt

    def _record(self, node: Hashable, response: str) -> object:
        self[node]["response"] = response
        callback = self[node].get("callback")
        return callback(response, self, node) if callback else None

    def _next(self, node: Hashable, response: str) -> Hashable | None:
        """The node that follows, or None after a leaf."""
        ways = self._ways(node)
        target = pick(ways, response)
        if ways and target is None:
            raise dead_end(node, response)
        return target

    def _ways(self, node: Hashable) -> list[tuple[Hashable, Any]]:
        return [(target, edge.get("condition")) for target, edge in self.graph[node].items()]

    @contextmanager
    def _step(self, node: Hashable, taken: int) -> Iterator[None]:
        check_steps(taken, self.max_steps, node)
        try:
            yield
        except TreeError:
            raise
        except Exception as error:  # The caller's own client, condition or callback may raise anything.
            code = error.code if isinstance(error, ErrandryError) else "node_failed"
            raise TreeError(code, f"Node {node!r} failed: {type(error).__name__}: {error}") from error


class DecisionTree(_Walker):
    """Walks a graph whose nodes have a `prompt` and whose edges may have a `condition` on the model's response.

    The graph's `api` is any object with `chat(prompt)` and `messages`. Its other attributes fill `{name}` in prompts.
    """

    def run(self, node0: Hashable = "init") -> str:
        """Walks from `node0` to a leaf, and returns the leaf's response. Raises `TreeError`."""
        self.history = []
        node: Hashable | None = node0
        for taken in itertools.count():
            with self._step(node, taken):
                response, node = self._visit(node)
            if node is None:
                break
        return response

    def call_node(self, node0: Hashable) -> Any:
        """Runs one node. Returns the next node's name or, at a leaf, the response."""
        response, target = self._visit(node0)
        return response if target is None else target

    def _visit(self, node: Hashable) -> tuple[str, Hashable | None]:
        response = self.api.chat(self._enter(node))
        if inspect.iscoroutine(response):
            response.close()
            raise TreeError("invalid_tree", "The graph's `api` is asynchronous. Use errandry.AsyncDecisionTree.")
        self._record(node, response)
        return response, self._next(node, response)


class AsyncDecisionTree(_Walker):
    """A `DecisionTree` to be awaited. `chat` and callbacks may be asynchronous; a blocking `chat` runs in a thread."""

    async def run(self, node0: Hashable = "init") -> str:
        """Walks from `node0` to a leaf, and returns the leaf's response. Raises `TreeError`."""
        self.history = []
        node: Hashable | None = node0
        for taken in itertools.count():
            with self._step(node, taken):
                response, node = await self._visit(node)
            if node is None:
                break
        return response

    async def call_node(self, node0: Hashable) -> Any:
        """Runs one node. Returns the next node's name or, at a leaf, the response."""
        response, target = await self._visit(node0)
        return response if target is None else target

    # elm's names for the same two.
    async_run = run
    async_call_node = call_node

    async def _visit(self, node: Hashable) -> tuple[str, Hashable | None]:
        chat, prompt = self.api.chat, self._enter(node)
        called = chat(prompt) if inspect.iscoroutinefunction(chat) else await asyncio.to_thread(chat, prompt)
        response: str = await _settled(called)
        await _settled(self._record(node, response))
        return response, self._next(node, response)


async def _settled(value: object) -> Any:
    return await value if inspect.isawaitable(value) else value


def _formatted(node: Hashable, template: str, values: Mapping[str, Any]) -> str:
    """`str.format`, as in elm. A prompt with braces that it refuses, such as JSON, is filled as a task's is."""
    try:
        return template.format_map(values)
    except (KeyError, IndexError, ValueError) as error:
        # What is left once the known names are set aside: `{price:.2f}` or `{typo}`, but never `{"key": 1}`.
        fields = re.findall(r"(?<!\{)\{([^\W\d]\w*(?:[!:.\[][^{}\s]+)?)\}", template)
        if faulty := [field for field in fields if field not in values]:
            raise TreeError(
                "invalid_tree",
                f"Node {node!r} cannot fill {{{faulty[0]}}}. Give the graph that attribute, or double literal braces.",
            ) from error
        return fill(template, values)
