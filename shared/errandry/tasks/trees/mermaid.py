"""A tree as a Mermaid flowchart."""

import re

from errandry.tasks.trees.graph import edge_label
from errandry.tasks.trees.model import ToolNode, Tree

_SHAPES = {
    "prompt": '["{}"]',
    "choice": '{{"{}"}}',
    "draft": '[("{}")]',
    "message": '("{}")',
    "question": '[/"{}"/]',
    "review": '{{{{"{}"}}}}',
    "tool": '[["{}"]]',
    "set": '>"{}"]',
    "each": '[\\"{}"/]',
}


def mermaid(tree: Tree) -> str:
    # Nodes are numbered because a name such as `end` is a keyword of Mermaid's.
    ids = {name: f"n{number}" for number, name in enumerate(tree.nodes)}
    lines = ["flowchart TD"]
    for name, node in tree.nodes.items():
        kind = f"{node.type} {node.tool if isinstance(node, ToolNode) else node.expression or ''}".strip()
        lines.append(ids[name] + _SHAPES[node.type].format(_escaped(f"{name}: {kind}")))
    if tree.start in ids:
        lines.append(f"begin((start)) --> {ids[tree.start]}")
    for name, edges in tree.exits.items():
        for edge in edges.values():
            label = edge_label(edge, alone=len(edges) == 1)
            arrow = f'-->|"{_escaped(label)}"|' if label else "-->"
            lines.append(f"{ids[name]} {arrow} {ids[edge.to]}")
    return "\n    ".join(lines)


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,.:-]", lambda match: f"#{ord(match[0])};", text)
