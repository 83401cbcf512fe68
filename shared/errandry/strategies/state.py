"""Checks strategy state that Errandry did not write, as in an imported conversation."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from pydantic import ValidationError

from errandry.formats.diagnostics import quoted
from errandry.strategies.guided.memory import Memory
from errandry.strategies.single.native_calls import STATE_KEY, WaitingCalls
from errandry.strategies.tree.walk import Walk
from errandry.tasks.model import Task


def state_diagnostic(task: Task, state: Mapping[str, Any], exchanges: int) -> str | None:
    """Says why a conversation on `task`, with this many exchanges, cannot go on from `state`."""
    try:
        if task.tree:
            walk = Walk.model_validate(state, extra="forbid")
            steps = [*walk.path, *filter(None, [walk.given]), *chain(*walk.remaining.values())]
            if walk.is_leaving and not walk.path:
                return "is leaving a node, but has no `path`"
            if unknown := {walk.at, *(step.node for step in steps)} - {None, *task.tree.nodes}:
                return f"names the node {quoted(min(filter(None, unknown)))}, which this task's tree does not have"
            read = walk.read_up_to[0]
        elif state.keys() - {"guided", STATE_KEY}:
            return "is not that of a task without a tree"
        else:
            WaitingCalls.model_validate(state.get(STATE_KEY, {}), extra="forbid")
            read = Memory.model_validate(state.get("guided", {}), extra="forbid").read_up_to
    except ValidationError:
        return "is not one that this task can have"
    return "has read more messages than the file holds" if read > exchanges else None
