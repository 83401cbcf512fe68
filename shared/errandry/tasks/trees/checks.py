"""Finds the errors in a tree without running it."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from errandry.formats.diagnostics import Diagnostic, Place, did_you_mean, quoted
from errandry.formats.patterns import pattern_diagnostic, unrolled
from errandry.tasks.templates import BUILT_IN, lookalikes
from errandry.tasks.trees.model import (
    CONDITIONS,
    ChoiceNode,
    DraftNode,
    EachNode,
    Edge,
    PromptNode,
    QuestionNode,
    ReviewNode,
    ToolNode,
    Tree,
)
from errandry.tasks.trees.routes import folded
from errandry.tasks.trees.variable_checks import variable_diagnostics

MAX_DIAGNOSTICS = 50
MAX_TREE_REPEATS = 20_000
MAX_EXPRESSION_CHARS = 30_000

_NODE_OF_STATUS = {"rejected": ReviewNode, "done": EachNode}


def tree_diagnostics(tree: Tree, variables: Iterable[str]) -> list[Diagnostic]:
    """Describes up to `MAX_DIAGNOSTICS` errors, each with its fix. `variables` are the names of the form's inputs."""
    if sum(unrolled(edge.regex) for edge in tree.edges if edge.regex) > MAX_TREE_REPEATS:
        text = f"The counts in the edges' `regex` fields come to more than {MAX_TREE_REPEATS:,}. Use + or *."
        return [_at(("edges",), text)]
    expressions = [*(edge.when for edge in tree.edges), *(node.expression for node in tree.nodes.values())]
    if sum(map(len, filter(None, expressions))) > MAX_EXPRESSION_CHARS:
        return [_at((), f"The expressions come to more than {MAX_EXPRESSION_CHARS:,} characters. Shorten them.")]
    found = itertools.islice(_diagnostics(tree, {*variables, *BUILT_IN}), MAX_DIAGNOSTICS)
    return list({diagnostic.text: diagnostic for diagnostic in found}.values())


def _at(within: Place, text: str) -> Diagnostic:
    return Diagnostic(("tree",), text, within)


def _diagnostics(tree: Tree, given: set[str]) -> Iterator[Diagnostic]:
    after = {name: tree.after(name) for name in tree.nodes}
    # Edges come first: one misspelt target can make every later node unreachable.
    for index, edge in enumerate(tree.edges):
        yield from (_at(("edges", index), text) for text in _edge_diagnostics(tree, edge))
    yield from _start_diagnostics(tree, after)
    yield from (_at(("edges",), text) for text in _cycle_diagnostics(tree))
    for name in tree.nodes:
        before = {other for other in tree.nodes if name in after[other]}
        found = itertools.chain(
            variable_diagnostics(tree, name, given, before),
            _else_diagnostics(tree.exits[name].values()),
            _kind_diagnostics(tree, name, before),
        )
        yield from (_at(("nodes", name), f"Node {name!r} {diagnostic}") for diagnostic in found)


def brace_diagnostics(tree: Tree, variables: Iterable[str]) -> Iterator[Diagnostic]:
    """Reports placeholders that would reach the user, the model or a tool unfilled."""
    known = {*variables, *BUILT_IN, *tree.nodes}
    for name, node in tree.nodes.items():
        shown = set(node.user_texts())
        found = (
            braces for text in node.templates() for braces in lookalikes(text, known, text in shown, tree.references)
        )
        for braces in itertools.islice(dict.fromkeys(found), MAX_DIAGNOSTICS):
            yield _at(("nodes", name), f"Node {name!r} {unfilled(braces)}")


def unfilled(braces: str) -> str:
    return (
        f"has {quoted(braces)}, which would be sent as it stands: only a plain {{name}}, or a node's field in a tree, "
        "is filled in, with no filter or space. Write one, or use other brackets."
    )


def _start_diagnostics(tree: Tree, after: dict[str, set[str]]) -> Iterator[Diagnostic]:
    if tree.start not in tree.nodes:
        yield _at(("start",), f"The start node {tree.start!r} is missing. Add it, or name another in `start`.")
        return
    for name in tree.nodes:
        if name != tree.start and name not in after[tree.start]:
            fix = "Add an edge to it, or remove it."
            yield _at(("nodes", name), f"Node {name!r} is unreachable from {tree.start!r}. {fix}")


def _cycle_diagnostics(tree: Tree) -> Iterator[str]:
    sorter = graphlib.TopologicalSorter[str]()
    for edge in tree.edges:
        if edge.limit is None and not _goes_to_next_item(tree, edge):
            sorter.add(edge.to, edge.source)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        yield f"The cycle {' -> '.join(error.args[1])} has no limit. Give one of its edges a `limit`."


def _goes_to_next_item(tree: Tree, edge: Edge) -> bool:
    return edge.to in tree.loops and (
        edge.source in tree.loops[edge.to] or (edge.source == edge.to and not edge.status)
    )


def _edge_diagnostics(tree: Tree, edge: Edge) -> Iterator[str]:
    subject = f"The edge from {edge.source!r} to {edge.to!r}"
    for end, name in (("source", edge.source), ("target", edge.to)):
        if name not in tree.nodes:
            yield f"{subject} has an unknown {end}, {name!r}.{did_you_mean(name, tree.nodes) or ' Add that node.'}"
    for condition in CONDITIONS:
        if edge.is_else and condition in edge.model_fields_set:
            fix = "Give it a value, in quotes, or remove it."
            yield f"{subject} has an empty or null `{condition}`, so it would take every answer. {fix}"
    if edge.regex and (diagnostic := pattern_diagnostic(edge.regex)):
        yield f"{subject} has a `regex` that {diagnostic}."
    node = tree.nodes.get(edge.source)
    for status in edge.status:
        if node and not isinstance(node, _NODE_OF_STATUS.get(status, ToolNode)):
            yield f"{subject} waits for the status {status!r}, which a {node.type} node never has. Remove it."
    if isinstance(node, ChoiceNode) and edge.equals and folded(edge.equals) not in map(folded, node.choices):
        fix = did_you_mean(edge.equals, node.choices) or " Add it to them."
        yield f"{subject} waits for {edge.equals!r}, which is not among the `choices`.{fix}"


def _else_diagnostics(edges: Iterable[Edge]) -> Iterator[str]:
    others = [edge for edge in edges if edge.is_else]
    for first, second in itertools.pairwise(others):
        if first.limit is None:
            yield f"has two else edges, to {first.to!r} and {second.to!r}. Give one a condition."


def _kind_diagnostics(tree: Tree, name: str, before: set[str]) -> Iterator[str]:
    node = tree.nodes[name]
    if isinstance(node, EachNode) and not any(
        edge.to == name and _goes_to_next_item(tree, edge) for edge in tree.edges
    ):
        yield (
            "would stop at its first item. Add an edge back to it from the last node that handles an item, "
            "and reach that node in no other way."
        )
    if isinstance(node, DraftNode) and f"{name}.all" not in tree.references:
        waits = {other for other, each in tree.nodes.items() if isinstance(each, QuestionNode | ReviewNode | ToolNode)}
        if any(name in body for body in tree.loops.values()) and name in tree.after(name, waits):
            yield (
                "writes a draft for each item, but a reply keeps only its last. Put a review after it, or write one "
                f"draft after the loop, with {{{name}.all}}."
            )
    if isinstance(node, ChoiceNode):
        if len(set(map(folded, node.choices))) < len(node.choices):
            yield "has the same choice twice. Remove one."
        for example in node.examples:
            if example.answer not in node.choices:
                yield f"has an example that answers {example.answer!r}. Use one of its `choices`."
    if isinstance(node, ReviewNode):
        texts = {other for other in before if isinstance(tree.nodes[other], PromptNode | DraftNode)}
        if not texts or (node.of and node.of not in texts):
            yield "has nothing to review. Put it after a prompt or a draft, which `of` may name."


def misspelt_argument(node: ToolNode, parameters: Mapping[str, Any]) -> str | None:
    """Says which argument is close to one that the node leaves out, whose value the model would then choose."""
    declared = parameters.get("properties", {})
    for name in node.arguments:
        if name not in declared and (fix := did_you_mean(name, declared.keys() - node.arguments.keys())):
            return f"The tool {node.tool} has no argument {quoted(name)}.{fix}"
    return None
