"""A tree's nodes and edges, with the words by which a drawing shows them."""

from errandry.formats.jsontext import Json
from errandry.tasks.parts import translated
from errandry.tasks.trees.model import Edge, Node, ToolNode, Tree


def graph(tree: Tree) -> Json:
    """Has the shape of `resources.Tree`."""
    return {
        "start": tree.start,
        "current": None,
        "nodes": [{"name": name, "type": node.type, "text": _text(node)} for name, node in tree.nodes.items()],
        "edges": [
            {"source": name, "target": edge.to, "label": edge_label(edge, alone=len(edges) == 1) or None}
            for name, edges in tree.exits.items()
            for edge in edges.values()
        ],
    }


def edge_label(edge: Edge, alone: bool) -> str:
    parts = (
        edge.equals,
        edge.contains and f"contains {edge.contains}",
        edge.regex and f"matches {edge.regex}",
        edge.when and f"when {edge.when}",
        " or ".join(edge.status),
        "else" if edge.is_else and not alone else None,
        edge.limit and f"limit {edge.limit}",
    )
    return ", ".join(str(part) for part in parts if part)


def _text(node: Node) -> str | None:
    if isinstance(node, ToolNode):
        return node.tool
    text = node.expression or getattr(node, "prompt", None) or getattr(node, "text", None)
    return translated(text, None) if text else None
