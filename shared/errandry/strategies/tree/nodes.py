"""What each kind of node does."""

from functools import partial

from errandry.conversation.history import awaits_staff
from errandry.formats.schemas import argument_diagnostic
from errandry.replies.tags.writing import Write
from errandry.strategies import phrases
from errandry.strategies.tree.arguments import Arguments
from errandry.strategies.tree.asking import ask_arguments, ask_choice, ask_text
from errandry.strategies.tree.turn import TreeTurn
from errandry.strategies.tree.walk import WalkStep
from errandry.tasks.trees.checks import misspelt_argument
from errandry.tasks.trees.model import (
    ChoiceNode,
    DraftNode,
    MessageNode,
    PromptNode,
    QuestionNode,
    ReviewNode,
    ToolNode,
)
from errandry.tasks.trees.routes import TreeError
from errandry.tasks.trees.templates import strings, variables_in


async def visit(turn: TreeTurn, name: str) -> WalkStep | None:
    """Runs a node. Returns None if the node waits for an answer or an approval, which ends the turn."""
    match node := turn.tree.nodes[name]:
        case PromptNode():
            text = await _prompt(turn, name, node)
        case ChoiceNode():
            text = await ask_choice(turn.model, turn.prompts.choice(node), node.choices, f"node {name!r}")
        case DraftNode():
            text = await _draft(turn, name, node)
        case MessageNode():
            turn.output.say(text := turn.localized(node.text))
        case QuestionNode() if name in turn.known_answers():
            text = turn.known_answers()[name]
        case QuestionNode():
            turn.output.ask(turn.localized(node.text))
            return None
        case ReviewNode():
            _review(turn, name, node)
            return None
        case ToolNode():
            return await _propose(turn, name, node)
    return WalkStep(node=name, answer=text)


async def _prompt(turn: TreeTurn, name: str, node: PromptNode) -> str:
    source = partial(ask_text, turn.model, turn.prompts.answer(node.prompt, node.alone), f"node {name!r}")
    targets = (turn.tree.nodes[edge.to] for edge in turn.walk.exits(turn.tree, name).values())
    ends_or_is_reviewed = all(isinstance(target, ReviewNode) and target.of in (None, name) for target in targets)
    return await (turn.output.stream_message(source) if node.show or ends_or_is_reviewed else source())


async def _draft(turn: TreeTurn, name: str, node: DraftNode) -> str:
    async def source(write: Write | None) -> str:
        if node.prompt:
            return await ask_text(turn.model, turn.prompts.draft(node.prompt, node.alone), f"node {name!r}", write)
        if not (text := turn.localized(node.text or {})):
            raise TreeError("empty_reply", f"The `text` of node {name!r} is empty once filled. Check its variables.")
        if write:
            write(text)
        return text

    ahead = turn.tree.after(name, turn.stops())
    last = not any(isinstance(turn.tree.nodes[other], DraftNode) for other in ahead)
    title = " ".join(turn.localized(node.title).split()) if node.title else None
    return await turn.output.draft(title, source, last)


def _review(turn: TreeTurn, name: str, node: ReviewNode) -> None:
    step = turn.reviewed(name, node)
    text = turn.prompts.values()[step.node]
    is_seen = turn.walk.asked or text in turn.walk.unsent.messages
    if isinstance(turn.tree.nodes[step.node], PromptNode) and not is_seen:
        turn.output.say(text)
    turn.output.ask(turn.localized(phrases.WHAT_TO_CHANGE if turn.refused else node.text or phrases.REVIEW))


async def _propose(turn: TreeTurn, name: str, node: ToolNode) -> WalkStep | None:
    """Proposes the node's tool call and returns None. Returns a `failed` step if the call cannot be proposed."""
    walk = turn.walk
    spec = next((spec for spec in turn.context.tools if spec.name == node.tool), None)
    if spec is None:
        problem = f"The tool {node.tool} was not called: this message has used up its tool calls."
        return WalkStep(node=name, answer=problem, status="failed")
    if misspelt := misspelt_argument(node, spec.parameters):
        return WalkStep(node=name, answer=misspelt, status="failed")
    template = spec.unbound(node.arguments)
    used = {variable for text in strings(template) for variable in variables_in(text)}
    if inexact := used & turn.prompts.inexact():
        problem = (
            f"The tool {node.tool} was not called: an approver's edit left {{{min(inexact)}}} with no exact value."
        )
        return WalkStep(node=name, answer=problem, status="failed")
    plan = Arguments(template, turn.prompts.values(), spec.parameters, turn.prompts.language)
    said = "\n".join(turn.prompts.said().values()) + "\n" + turn.prompts.derived_answers()
    arguments = plan.completed(walk.arguments, said)
    if plan.gaps and argument_diagnostic(spec.parameters, arguments):
        walk.arguments = await ask_arguments(turn.model, turn.prompts, spec, plan)
        arguments = plan.completed(walk.arguments, said)
        if not argument_diagnostic(spec.parameters, arguments):
            await turn.commit()
    if diagnostic := argument_diagnostic(spec.parameters, arguments):
        if not walk.exits(turn.tree, name, "failed"):
            turn.ask_again = _question_behind(turn, plan.refused_variables(arguments))
        return WalkStep(node=name, answer=f"The arguments for {node.tool} are not valid: {diagnostic}", status="failed")
    earlier = next((entry.call for entry in reversed(turn.context.history) if entry.call), None)
    if not earlier or earlier.arguments != arguments:
        walk.shown_at = None
    if awaits_staff(spec):
        turn.output.say(turn.localized(phrases.AWAITING_STAFF))
    explanation = turn.localized(node.text) if node.text else turn.localized(phrases.PROPOSAL, tool=node.tool)
    turn.output.propose(node.tool, arguments, explanation)
    return None


def _question_behind(turn: TreeTurn, variables: list[str]) -> str | None:
    """The latest question that gave one of `variables`, unless going back to it would repeat a tool's effect."""
    for step in reversed(turn.walk.path):
        node = turn.tree.nodes[step.node]
        if isinstance(node, ToolNode) and step.status in (None, "unknown"):
            break
        if isinstance(node, QuestionNode) and step.node in variables:
            return step.node
    return None
