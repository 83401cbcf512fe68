"""What each kind of node does."""

from functools import partial

from errandry.schemas import argument_fault
from errandry.strategies.tree import arguments, phrases
from errandry.strategies.tree.asking import ask_arguments, ask_choice, ask_text
from errandry.strategies.tree.turn import Turn
from errandry.strategies.tree.walk import Step
from errandry.tags.writing import Write
from errandry.trees.model import ChoiceNode, DraftNode, MessageNode, PromptNode, QuestionNode, ReviewNode, ToolNode
from errandry.trees.routes import TreeError


async def visit(turn: Turn, name: str) -> Step | None:
    """Runs a node. Returns None if it has asked for something, and so ended the turn."""
    match node := turn.tree.nodes[name]:
        case PromptNode():
            text = await _prompt(turn, name, node)
        case ChoiceNode():
            text = await ask_choice(turn.model, turn.prompts.choice(node), node.choices, f"node {name!r}")
        case DraftNode():
            text = await _draft(turn, name, node)
        case MessageNode():
            turn.show.say(text := turn.worded(node.text))
        case QuestionNode() if name in turn.known_answers():
            text = turn.known_answers()[name]
        case QuestionNode():
            turn.show.ask(turn.worded(node.text))
            return None
        case ReviewNode():
            _review(turn, name, node)
            return None
        case ToolNode():
            return await _propose(turn, name, node)
    return Step(node=name, answer=text)


async def _prompt(turn: Turn, name: str, node: PromptNode) -> str:
    source = partial(ask_text, turn.model, turn.prompts.answer(node.prompt, node.alone), f"node {name!r}")
    targets = (turn.tree.nodes[edge.to] for edge in turn.walk.exits(turn.tree, name).values())
    ends_or_is_reviewed = all(isinstance(target, ReviewNode) and target.of in (None, name) for target in targets)
    return await (turn.show.stream_message(source) if node.show or ends_or_is_reviewed else source())


async def _draft(turn: Turn, name: str, node: DraftNode) -> str:
    async def source(write: Write | None) -> str:
        if node.prompt:
            return await ask_text(turn.model, turn.prompts.answer(node.prompt, node.alone), f"node {name!r}", write)
        if not (text := turn.worded(node.text or {})):
            raise TreeError("empty_reply", f"The `text` of node {name!r} is empty once filled. Check its variables.")
        if write:
            write(text)
        return text

    ahead = turn.tree.after(name, turn.stops())
    last = not any(isinstance(turn.tree.nodes[other], DraftNode) for other in ahead)
    title = " ".join(turn.worded(node.title).split()) if node.title else None
    return await turn.show.draft(title, source, last)


def _review(turn: Turn, name: str, node: ReviewNode) -> None:
    step = turn.reviewed(name, node)
    is_seen = turn.walk.asked or step.answer in turn.walk.unsent.messages
    if isinstance(turn.tree.nodes[step.node], PromptNode) and not is_seen:
        turn.show.say(step.answer)
    turn.show.ask(turn.worded(phrases.WHAT_TO_CHANGE if turn.refused else node.text or phrases.REVIEW))


async def _propose(turn: Turn, name: str, node: ToolNode) -> Step | None:
    """A call that cannot even be proposed has `failed`, like any other that was never sent."""
    walk = turn.walk
    spec = next((spec for spec in turn.situation.tools if spec.name == node.tool), None)
    if spec is None:
        problem = f"The tool {node.tool} was not called: this message has used up its tool calls."
        return Step(node=name, answer=problem, status="failed")
    given = arguments.filled(node.arguments, turn.prompts.values(), spec.parameters)
    if argument_fault(spec.parameters, given | walk.arguments):
        walk.arguments = await ask_arguments(turn.model, turn.prompts, spec, given)
        if fault := argument_fault(spec.parameters, given | walk.arguments):
            return Step(node=name, answer=f"The arguments for {node.tool} are not valid: {fault}", status="failed")
        await turn.commit()
    explanation = turn.worded(node.text) if node.text else turn.worded(phrases.PROPOSAL, tool=node.tool)
    turn.show.propose(node.tool, given | walk.arguments, explanation)
    return None
