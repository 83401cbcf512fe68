"""A task's decision tree, walked until it needs the user or ends. Each answer is committed before the next node."""

from errandry.conversation.calls import Model
from errandry.conversation.context import Ending, Output, TurnContext
from errandry.conversation.inbox import is_early
from errandry.strategies import phrases
from errandry.strategies.asides import tell_news, tell_outcome
from errandry.strategies.tree.corrections import correct
from errandry.strategies.tree.feedback import act_on_feedback
from errandry.strategies.tree.input import is_for_staff, read_input
from errandry.strategies.tree.nodes import visit
from errandry.strategies.tree.reader import Reader
from errandry.strategies.tree.turn import NodeEvent, TreeTurn, completed, started
from errandry.strategies.tree.walk import Stuck, Unsent, WalkStep
from errandry.tasks.templates import MAX_CHARS
from errandry.tasks.trees.model import Edge, QuestionNode, ReviewNode, ToolNode
from errandry.tasks.trees.routes import TreeError, check_steps

_MOST_HELD_EVENTS = 200


async def answer(context: TurnContext, model: Model, output: Output) -> Ending:
    assert context.task.tree, "only a task with a tree is walked"
    reader = Reader(context, model, output)
    given = await read_input(context.task.tree, context, reader)
    walk = given.walk
    turn = TreeTurn(context, context.task.tree, walk, model, reader, output)
    # Said before the first commit, which marks them as read.
    turn.output.say(await tell_news(context, reader, given.news, turn.prompts.language))
    for result in given.outcomes:
        turn.output.say(await tell_outcome(context, turn.voice, result, turn.prompts.language))
    await (_stay(turn) if given.is_idle else _go_on(turn, bool(given.news) + len(given.outcomes)))
    # Committed only if the reply is accepted: output that the user never saw must not count as sent or asked.
    walk.locked = turn.is_locked(None)
    walk.unsent = Unsent()
    return Ending(state=walk.state(), facts=turn.facts() if turn.task_facts else None)


async def _stay(turn: TreeTurn) -> None:
    """An open question or review is put again, since the user's next message will answer it."""
    walk, node = turn.walk, turn.tree.nodes.get(turn.walk.at or "")
    if walk.at and walk.asked and isinstance(node, QuestionNode | ReviewNode) and not (walk.given or walk.feedback):
        await visit(turn, walk.at)
    elif turn.output.is_empty():
        await turn.say(phrases.STILL_WAITING if walk.call else phrases.LISTENING)
    await turn.output.finish_draft()


async def _go_on(turn: TreeTurn, asides: int) -> None:
    walk, context = turn.walk, turn.context
    if walk.feedback and walk.read_up_to != tuple(context.state.get("read_up_to", ())):
        await turn.commit()  # If the turn fails, its retry has the intent.
    if walk.feedback:
        await act_on_feedback(turn, walk.feedback)
    if walk.at and walk.is_leaving:
        await _follow(turn, walk.path[-1], [])
    if walk.at and not walk.begun:
        await turn.commit(*_enter(turn))
    try:
        while walk.at and (step := await visit(turn, walk.at)):
            await _leave(turn, step)
    except TreeError:
        if turn.held_events:
            await turn.commit()
        raise
    await turn.output.finish_draft()
    if walk.at is None and turn.output.is_empty(asides):
        has_waited = context.history[-1].role == "user" and is_early(context.history[-1], walk.shown_at)
        await turn.say(phrases.CAME_MEANWHILE if has_waited else phrases.DONE)
    walk.asked = walk.at is not None


def _enter(turn: TreeTurn) -> list[NodeEvent]:
    if turn.walk.at is None:
        return []
    check_steps(len(turn.walk.path), turn.tree.step_limit, turn.walk.at)
    if sum(len(step.answer) for step in turn.walk.path) > MAX_CHARS:
        raise TreeError("walk_too_large", f"The walk's answers pass {MAX_CHARS:,} characters. Ask for shorter ones.")
    turn.walk.begun = True
    return [started(turn.walk.at)]


async def _leave(turn: TreeTurn, step: WalkStep) -> None:
    """Records the step and moves along its edge, in one commit."""
    walk, node = turn.walk, turn.tree.nodes[step.node]
    if step.edit and isinstance(node, ToolNode):
        correct(turn, node, step.edit)
    walk.path.append(step)
    walk.given, walk.doubt, walk.arguments, walk.begun, walk.shown_at = None, None, {}, False, None
    await _follow(turn, step, [completed(step)])


async def _follow(turn: TreeTurn, step: WalkStep, events: list[NodeEvent]) -> None:
    tree, walk, node = turn.tree, turn.walk, turn.tree.nodes[step.node]

    def holds(edge: Edge) -> object:
        return turn.prompts.variables().evaluate(edge.when or "", f"The edge from node {step.node!r} to {edge.to!r}")

    walk.is_leaving = False
    try:
        if turn.ask_again:
            walk.at, walk.asked, turn.ask_again = turn.ask_again, False, None
            await turn.say(phrases.UNUSABLE)
        else:
            walk.follow(tree, walk.route(tree, step, holds))
        entered = _enter(turn)
    except TreeError as error:
        walk.stuck = Stuck(turn_id=turn.context.turn_id, code=error.code, detail=error.detail)
        # A later turn runs the node again, unless that cannot help or might repeat a tool's effect.
        is_over_limit = error.code in ("too_many_steps", "walk_too_large")
        if error.code == "expression_failed":  # The step is sound, so a later turn only tries its edges again.
            walk.is_leaving, walk.asked = True, False
        elif is_over_limit or (isinstance(node, ToolNode) and step.status != "failed"):
            walk.at = None
        await turn.commit(*events)
        raise
    if walk.at is None and step.status not in (None, "done"):
        by_staff = isinstance(node, ToolNode) and is_for_staff(turn.context, node)
        await turn.say(phrases.NOT_APPROVED if by_staff else phrases.STOPPED)
    if node.expression and walk.at and tree.nodes[walk.at].expression and len(turn.held_events) < _MOST_HELD_EVENTS:
        turn.held_events += [*events, *entered]
        return
    await turn.commit(*events, *entered)
    await turn.output.write_data()
