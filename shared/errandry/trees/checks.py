"""What is wrong with a tree, found without running it."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator

from errandry.faults import did_you_mean
from errandry.patterns import pattern_fault, unrolled
from errandry.trees.model import ChoiceNode, DraftNode, Edge, Node, PromptNode, QuestionNode, ReviewNode, ToolNode, Tree
from errandry.trees.routes import folded
from errandry.trees.templates import BUILT_IN, variables_in

MAX_FAULTS = 50
MAX_TREE_REPEATS = 20_000


def tree_faults(tree: Tree, variables: Iterable[str]) -> list[str]:
    """One sentence for each of the first faults, with its cure. `variables` are the names of the form's inputs."""
    if sum(unrolled(edge.regex) for edge in tree.edges if edge.regex) > MAX_TREE_REPEATS:
        return [f"The counts in the edges' `regex` fields come to more than {MAX_TREE_REPEATS:,}. Use + or *."]
    return list(dict.fromkeys(itertools.islice(_faults(tree, {*variables, *BUILT_IN}), MAX_FAULTS)))


def _faults(tree: Tree, given: set[str]) -> Iterator[str]:
    after = {name: tree.after(name) for name in tree.nodes}
    # Edges come first: one misspelt target may be why all that follows it is unreachable.
    for edge in tree.edges:
        yield from _edge_faults(tree, edge)
    yield from _start_faults(tree, after)
    yield from _cycle_faults(tree)
    for name, node in tree.nodes.items():
        before = {other for other in tree.nodes if name in after[other]}
        found = itertools.chain(
            _variable_faults(tree, name, given, before),
            _else_faults(tree.exits[name].values()),
            _kind_faults(tree, node, before),
        )
        yield from (f"Node {name!r} {fault}" for fault in found)


def _start_faults(tree: Tree, after: dict[str, set[str]]) -> Iterator[str]:
    if tree.start not in tree.nodes:
        yield f"The start node {tree.start!r} is missing. Add it, or name another in `start`."
        return
    for name in tree.nodes:
        if name != tree.start and name not in after[tree.start]:
            yield f"Node {name!r} is unreachable from {tree.start!r}. Add an edge to it, or remove it."


def _cycle_faults(tree: Tree) -> Iterator[str]:
    sorter = graphlib.TopologicalSorter[str]()
    for edge in tree.edges:
        if edge.limit is None:
            sorter.add(edge.to, edge.source)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        yield f"The cycle {' -> '.join(error.args[1])} has no limit. Give one of its edges a `limit`."


def _edge_faults(tree: Tree, edge: Edge) -> Iterator[str]:
    subject = f"The edge from {edge.source!r} to {edge.to!r}"
    for end, name in (("source", edge.source), ("target", edge.to)):
        if name not in tree.nodes:
            yield f"{subject} has an unknown {end}, {name!r}.{did_you_mean(name, tree.nodes) or ' Add that node.'}"
    if edge.regex and (fault := pattern_fault(edge.regex)):
        yield f"{subject} has a `regex` that {fault}."
    node = tree.nodes.get(edge.source)
    for status in edge.status:
        if node and not isinstance(node, ReviewNode if status == "rejected" else ToolNode):
            yield f"{subject} waits for the status {status!r}, which a {node.type} node never has. Remove it."
    if isinstance(node, ChoiceNode) and edge.equals and folded(edge.equals) not in map(folded, node.choices):
        cure = did_you_mean(edge.equals, node.choices) or " Add it to them."
        yield f"{subject} waits for {edge.equals!r}, which is not among the `choices`.{cure}"


def _variable_faults(tree: Tree, name: str, given: set[str], before: set[str]) -> Iterator[str]:
    node = tree.nodes[name]
    if name in given and not isinstance(node, QuestionNode):
        yield "has the name of an input or of a built-in variable. Rename it."
    used = {variable for template in node.templates() for variable in variables_in(template)}
    for variable in sorted(used - given - before):
        if variable in tree.nodes:
            yield f"uses {{{variable}}}, but that node never runs before it. Change the variable or the edges."
        else:
            yield (
                f"uses the unknown variable {{{variable}}}. Name an input, an earlier node or one of "
                f"{', '.join(BUILT_IN)}; write {{{{{variable}}}}} for the braces themselves."
            )


def _else_faults(edges: Iterable[Edge]) -> Iterator[str]:
    others = [edge for edge in edges if edge.is_else]
    for first, second in itertools.pairwise(others):
        if first.limit is None:
            yield f"has two else edges, to {first.to!r} and {second.to!r}. Give one a condition."


def _kind_faults(tree: Tree, node: Node, before: set[str]) -> Iterator[str]:
    if isinstance(node, ChoiceNode):
        if len(set(map(folded, node.choices))) < len(node.choices):
            yield "has the same choice twice. Remove one."
        for example in node.examples:
            if example.answer not in node.choices:
                yield f"has an example that answers {example.answer!r}. Use one of its `choices`."
    if isinstance(node, ReviewNode):
        texts = {name for name in before if isinstance(tree.nodes[name], PromptNode | DraftNode)}
        if not texts or (node.of and node.of not in texts):
            yield "has nothing to review. Put it after a prompt or a draft, which `of` may name."
