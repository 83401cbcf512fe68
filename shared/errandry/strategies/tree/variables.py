"""The values that a walk's texts and expressions use, as they stand after some steps."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

from errandry.formats import jsontext
from errandry.prompts.arithmetic import printed
from errandry.prompts.expressions import ExpressionError, Reference, evaluate, expression, locate, look_up
from errandry.strategies.argument_paths import with_leaf
from errandry.strategies.tree.walk import Correction, WalkStep
from errandry.tasks.templates import parts_of
from errandry.tasks.trees.model import DraftNode, EachNode, PromptNode, ToolNode, Tree
from errandry.tasks.trees.routes import TreeError


class Variables:
    """`given` are the inputs and built-in variables. The questions in `typed` have answers that are JSON."""

    def __init__(self, tree: Tree, given: Mapping[str, str], typed: Container[str], path: Sequence[WalkStep]) -> None:
        self._tree, self._typed, self._names = tree, typed, {*given, *tree.nodes}
        self._values: dict[str, Any] = {**given, **{f"{name}.all": [] for name in tree.nodes}}
        self._inexact: set[Reference] = set()
        self._item_keys: dict[str, list[str]] = {}
        self._answers: list[str] = []
        self.catch_up(path)

    def catch_up(self, path: Sequence[WalkStep]) -> bool:
        """Adds the path's new steps. Returns False, and adds none, if an earlier answer has been revised."""
        if [step.answer for step in path[: len(self._answers)]] != self._answers:
            return False
        for step in path[len(self._answers) :]:
            self._add(step)
            self._answers.append(step.answer)
        return True

    def texts(self) -> dict[str, str]:
        """What fills each `{name}`, and each `{node.field}` of the tree. What is missing fills in nothing."""
        texts = {name: printed(self._values.get(name)) for name in self._names}
        return texts | {name: self._text(parts_of(name)) for name in self._tree.references}

    def value(self, name: str) -> Any:
        """Raises ExpressionError."""
        return look_up(self._values, parts_of(name))

    def evaluate(self, source: str, subject: str) -> Any:
        try:
            return evaluate(source, self._values)
        except ExpressionError as error:
            raise failure(subject, source, error) from None

    def is_exact(self, reference: Reference) -> bool:
        """False if an approver's edit has left a note in place of this value, or of one that it holds."""
        return not any(other[: len(reference)] == reference[: len(other)] for other in self._inexact)

    def _text(self, reference: Reference) -> str:
        try:
            value = look_up(self._values, reference)
        except ExpressionError:
            return ""
        return "\n\n".join(filter(None, map(printed, value))) if reference[1:] == ("all",) else printed(value)

    def _add(self, step: WalkStep) -> None:
        name, node, values = step.node, self._tree.nodes[step.node], self._values
        for variable, correction in step.edit.corrections.items() if step.edit else ():
            self._correct(parts_of(variable), correction)
        is_exact = not (self._inexact and node.expression) or all(
            map(self.is_exact, expression(node.expression or "").references)
        )
        self._inexact = {other for other in self._inexact if other[0] != name} | (set() if is_exact else {(name,)})
        values[name] = _parsed(step.answer) if step.is_json or name in self._typed else step.answer
        for field in ("result", "arguments"):
            values.pop(f"{name}.{field}", None)
        for key in () if step.status else self._of_an_item(name):
            values.pop(key, None)
        if step.arguments is not None:
            values[f"{name}.arguments"] = jsontext.loads_decimals(jsontext.dumps(step.arguments))
        if step.status:
            if isinstance(node, EachNode):
                del values[name]
            return
        answer = values[name]
        if isinstance(node, ToolNode) or (isinstance(node, PromptNode) and node.output_schema):
            with suppress(ValueError):
                values[f"{name}.result"] = answer = jsontext.loads_decimals(step.answer)
        values[f"{name}.all"].append(answer)

    def _of_an_item(self, name: str) -> list[str]:
        """The values that the next item of the `each` node `name` does not inherit: all but drafts and totals."""
        if name not in self._item_keys:
            nodes = self._tree.nodes
            own = (each for each in self._tree.loops.get(name, ()) if not isinstance(nodes[each], DraftNode))
            own = (each for each in own if each not in _sources(self._tree, each))
            self._item_keys[name] = [each + field for each in own for field in ("", ".result", ".arguments")]
        return self._item_keys[name]

    def _correct(self, reference: Reference, correction: Correction) -> None:
        text = self._text(reference)
        # A text that was revised since stays as it is. `message` may have grown.
        if text != correction.old and not (reference == ("message",) and text.startswith(correction.old)):
            return
        text = correction.new + text.removeprefix(correction.old)
        key, rest = locate(self._values, reference)
        if not correction.is_exact:
            self._inexact.add(reference)
        if reference[1:] == ("all",):
            self._values[key] = edited if isinstance(edited := _parsed(text), list) else [text]
            return
        before = self._values.setdefault(key, "")
        is_text = isinstance(look_up(self._values, reference), str)
        self._values[key] = with_leaf(before, rest, text if is_text else _parsed(text))
        if (answers := self._values.get(f"{reference[0]}.all")) and answers[-1] is before:
            answers[-1] = self._values[key]


def names_in(tree: Tree, name: str) -> set[str]:
    """The nodes that a node's expression reads."""
    source = tree.nodes[name].expression
    return {str(reference[0]) for reference in expression(source).references} & tree.nodes.keys() if source else set()


def _sources(tree: Tree, name: str) -> set[str]:
    """The nodes that a node's value is worked out from, at any remove."""
    found, unread = set[str](), [name]
    while unread:
        unread += (new := names_in(tree, unread.pop()) - found)
        found |= new
    return found


def failure(subject: str, source: str, reason: object) -> TreeError:
    return TreeError(
        "expression_failed", f"{subject} cannot work out `{source}`: {reason}. Mend the task, or the tool."
    )


def as_step(node: str, value: Any) -> WalkStep:
    return WalkStep(node=node, answer=printed(value), is_json=not isinstance(value, str))


def _parsed(text: str) -> Any:
    """An answer that is written as JSON, or else the text. The empty answer is null."""
    with suppress(ValueError):
        return jsontext.loads_decimals(text or "null")
    return text
