"""A task's decision tree, walked until it needs the user or ends. Each answer is committed before the next node."""

import asyncio
from functools import partial

from errandry.calls import Model
from errandry.situation import Ending, Output, Situation
from errandry.strategies.tree import phrases
from errandry.strategies.tree.nodes import visit
from errandry.strategies.tree.remarks import act_on_remark
from errandry.strategies.tree.turn import Event, Turn, completed, started
from errandry.strategies.tree.walk import Step, Stuck, Unsent
from errandry.trees.model import ChoiceNode, ToolNode
from errandry.trees.routes import TreeError, check_steps
from errandry.trees.templates import MAX_CHARS


async def answer(situation: Situation, model: Model, output: Output) -> Ending:
    turn = Turn(situation, model, output)
    walk = turn.walk
    if walk.remark:
        await act_on_remark(turn, walk.remark)
    if walk.at and not walk.begun:
        await turn.commit(*_enter(turn))
    while walk.at and (step := walk.given or await visit(turn, walk.at)):
        await _leave(turn, step)
    turn.show.finish_draft()
    if walk.at is None and turn.show.is_empty:
        turn.show.say(turn.worded(phrases.DONE))
    # Only an accepted reply commits this: what the user never saw has been neither sent nor asked.
    walk.unsent, walk.asked = Unsent(), walk.at is not None
    return Ending(state=walk.state())


def _enter(turn: Turn) -> list[Event]:
    if turn.walk.at is None:
        return []
    check_steps(len(turn.walk.path), turn.tree.max_steps, turn.walk.at)
    if sum(len(step.answer) for step in turn.walk.path) > MAX_CHARS:
        raise TreeError("walk_too_large", f"The walk's answers pass {MAX_CHARS:,} characters. Ask for shorter ones.")
    turn.walk.begun = True
    return [started(turn.walk.at)]


async def _leave(turn: Turn, step: Step) -> None:
    """Records the step and moves along its edge, in one commit."""
    tree, walk, node = turn.tree, turn.walk, turn.tree.nodes[step.node]
    walk.path.append(step)
    walk.given, walk.arguments, walk.begun = None, {}, False
    try:
        route = partial(walk.route, tree, step)
        blocks = any(edge.regex for edge in tree.exits[step.node].values())
        walk.follow(tree, await asyncio.to_thread(route) if blocks else route())
        entered = _enter(turn)
    except TreeError as error:
        walk.stuck = Stuck(turn_id=turn.situation.turn_id, code=error.code, detail=error.detail)
        # A later turn runs the node again, unless that cannot help or might repeat a tool's effect.
        is_spent = error.code in ("too_many_steps", "walk_too_large")
        if is_spent or (isinstance(node, ToolNode) and step.status != "failed"):
            walk.at = None
        await turn.commit(completed(step))
        raise
    if walk.at is None and step.status:
        turn.show.say(turn.worded(phrases.STOPPED))
    elif walk.at is None and isinstance(node, ChoiceNode | ToolNode):
        turn.show.say(step.answer.strip())
    await turn.commit(completed(step), *entered)
