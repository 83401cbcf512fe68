"""What each kind of node does."""

from functools import partial
from itertools import takewhile
from typing import Any

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import Entry, ToolSpec
from errandry.conversation.inbox import Inbox
from errandry.formats.schema_drafts import required_names
from errandry.formats.schemas import argument_diagnostic
from errandry.replies.tags.writing import Write
from errandry.strategies import phrases
from errandry.strategies.plain_text import Written, ask_text
from errandry.strategies.reading.facts import read_facts
from errandry.strategies.tree.arguments import Arguments
from errandry.strategies.tree.asking import ask_arguments, ask_choice
from errandry.strategies.tree.awaiting import is_same_call
from errandry.strategies.tree.questions import visit_question
from errandry.strategies.tree.results import ask_result, readable
from errandry.strategies.tree.turn import TreeTurn
from errandry.strategies.tree.variables import as_step, failure, names_in
from errandry.strategies.tree.walk import WalkStep
from errandry.tasks.templates import parts_of, strings, variables_in
from errandry.tasks.trees.checks import misspelt_argument
from errandry.tasks.trees.model import (
    ChoiceNode,
    DraftNode,
    EachNode,
    MessageNode,
    PromptNode,
    QuestionNode,
    ReviewNode,
    SetNode,
    ToolNode,
)
from errandry.tasks.trees.routes import TreeError, check_steps


async def visit(turn: TreeTurn, name: str) -> WalkStep | None:
    """Runs a node. Returns None if the node waits for an answer or an approval, which ends the turn."""
    if turn.tree.references and not turn.walk.given:
        turn.require_fields(name)
    match node := turn.tree.nodes[name]:
        case QuestionNode():
            return await visit_question(turn, name, node)
        case _ if turn.walk.given:
            return turn.walk.given
        case PromptNode():
            text = await _prompt(turn, name, node)
        case ChoiceNode():
            text = await ask_choice(turn.model, turn.prompts.choice(node), node.choices, f"node {name!r}")
        case DraftNode():
            text = await _draft(turn, name, node)
        case MessageNode():
            turn.output.say(text := turn.localized(node.text))
        case ReviewNode():
            await _review(turn, name, node)
            return None
        case ToolNode():
            return await _propose(turn, name, node)
        case SetNode():
            return as_step(name, turn.prompts.variables().evaluate(node.value, f"Node {name!r}"))
        case EachNode():
            return _next_item(turn, name, node)
    return WalkStep(node=name, answer=text)


def _next_item(turn: TreeTurn, name: str, node: EachNode) -> WalkStep:
    walk, subject = turn.walk, f"Node {name!r}"
    if _begins_list(turn, name):
        items = turn.prompts.variables().evaluate(node.of, subject)
        if not isinstance(items, list):
            raise failure(subject, node.of, "it gives no list")
        # Refused at once if it cannot fit, and not after half of the items' tools have run.
        check_steps(len(walk.path) + len(items) * turn.tree.shortest_round(name), turn.tree.step_limit, name)
        walk.remaining[name] = [as_step(name, item) for item in reversed(items)]
    if walk.remaining.get(name):
        return walk.remaining[name].pop()
    walk.remaining.pop(name, None)
    return WalkStep(node=name, answer="", status="done")


def _begins_list(turn: TreeTurn, name: str) -> bool:
    """A walk that comes back goes on with the next item, unless the list has ended or may now be another."""
    tree, path = turn.tree, turn.walk.path
    if path and path[-1].node in tree.loops[name]:
        return False
    since = {step.node for step in takewhile(lambda step: step.node != name, reversed(path))}
    outer = {other for other, body in tree.loops.items() if name in body}
    return name not in turn.walk.remaining or bool(since & (outer | names_in(tree, name)))


async def _prompt(turn: TreeTurn, name: str, node: PromptNode) -> str:
    targets = (turn.tree.nodes[edge.to] for edge in turn.walk.exits(turn.tree, name).values())
    is_shown = node.show or all(isinstance(target, ReviewNode) and target.of in (None, name) for target in targets)
    if schema := node.output_schema:
        result = await ask_result(turn.model, turn.prompts.result(node, schema), schema, f"node {name!r}")
        turn.output.say(readable(result) if is_shown else "")
        return result
    source = partial(ask_text, turn.model, turn.prompts.answer(node.prompt, node.alone), f"node {name!r}")
    return await turn.output.stream_message(source) if is_shown else (await source()).text


async def _draft(turn: TreeTurn, name: str, node: DraftNode) -> str:
    async def source(write: Write | None) -> Written:
        if node.prompt:
            return await ask_text(turn.model, turn.prompts.draft(node.prompt, node.alone), f"node {name!r}", write)
        if not (text := turn.localized(node.text or {})):
            raise TreeError("empty_reply", f"The `text` of node {name!r} is empty once filled. Check its variables.")
        if write:
            write(text)
        return Written(text)

    ahead = turn.tree.after(name, turn.stops())
    last = not any(isinstance(turn.tree.nodes[other], DraftNode) for other in ahead)
    title = " ".join(turn.localized(node.title).split()) if node.title else None
    return await turn.output.draft(title, source, last, turn.tree.is_locked(name))


async def _review(turn: TreeTurn, name: str, node: ReviewNode) -> None:
    step = turn.reviewed(name, node)
    text = turn.prompts.values()[step.node]
    if isinstance(written := turn.tree.nodes[step.node], PromptNode):
        text = readable(text) if written.output_schema else text
        turn.output.say("" if turn.walk.asked or text in turn.walk.unsent.messages else text)
    phrase = phrases.WHAT_TO_CHANGE if turn.refused else phrases.REVIEW
    await turn.output.ask(turn.localized(node.text) if node.text and not turn.refused else await turn.voice.say(phrase))


async def _propose(turn: TreeTurn, name: str, node: ToolNode) -> WalkStep | None:
    """Proposes the node's tool call and returns None. Returns a `failed` step if the call cannot be proposed."""
    walk = turn.walk
    if walk.asked:
        await turn.say(phrases.STILL_WAITING)
        return None
    spec = next((spec for spec in turn.context.tools if spec.name == node.tool), None)
    if spec is None:
        problem = f"The tool {node.tool} was not called: this message has used up its tool calls."
        return WalkStep(node=name, answer=problem, status="failed")
    if misspelt := misspelt_argument(node, spec.parameters):
        return WalkStep(node=name, answer=misspelt, status="failed")
    template = spec.unbound(turn.template(node, required_names(spec.parameters)))
    used = {variable for text in strings(template) for variable in variables_in(text)}
    variables = turn.prompts.variables()
    if inexact := {variable for variable in used if not variables.is_exact(parts_of(variable))}:
        problem = (
            f"The tool {node.tool} was not called: an approver's edit left {{{min(inexact)}}} with no exact value."
        )
        return WalkStep(node=name, answer=problem, status="failed")
    plan = Arguments(template, variables, turn.typed_facts.keys(), spec, turn.prompts.language)
    said = "\n".join(turn.prompts.said().values()) + "\n" + turn.prompts.derived_answers()
    arguments = plan.completed(walk.arguments, said)
    if plan.gaps and argument_diagnostic(spec.parameters, arguments):
        walk.arguments = await _fill_gaps(turn, spec, plan)
        arguments = plan.completed(walk.arguments, said)
        if not argument_diagnostic(spec.parameters, arguments):
            await turn.commit()
    if diagnostic := argument_diagnostic(spec.parameters, arguments):
        if not walk.exits(turn.tree, name, "failed"):
            turn.ask_again = _question_behind(turn, plan.refused_variables(arguments))
        return WalkStep(node=name, answer=f"The arguments for {node.tool} are not valid: {diagnostic}", status="failed")
    walk.call = ToolCall("", node.tool, arguments)
    # A walk that was begun again takes over the same call from the one before.
    if same := [call for call in Inbox.of(turn.context).open_calls if is_same_call(call, walk.call)]:
        walk.call = same[0]
        await turn.say(phrases.STILL_WAITING)
        return None
    earlier = next((entry.call for entry in reversed(turn.context.history) if entry.call), None)
    if not earlier or earlier.arguments != arguments:
        walk.shown_at = None
    if spec.awaits_staff:
        await turn.say(phrases.AWAITING_STAFF)
    explanation = (
        turn.localized(node.text) if node.text else await turn.voice.say(phrases.proposal(spec), tool=node.tool)
    )
    await turn.output.propose(node.tool, arguments, explanation)
    return None


async def _fill_gaps(turn: TreeTurn, spec: ToolSpec, plan: Arguments) -> dict[str, Any]:
    """A value that only the model vouches for counts if no library disputes it, and a person will see the call."""
    found = {} if all(plan.gaps.values()) else await ask_arguments(turn.reader, turn.prompts, spec, plan)
    for fact, text in plan.conversions():
        talk = [Entry("assistant", fact.description), Entry("user", text)]
        reading = (await read_facts(turn.reader, turn.dated_context(), [fact], talk, turn.prompts.language)).get(
            fact.name
        )
        # A free text that the user did not write is made up. A duration has no spelling that they would write.
        is_converted = fact.type != "text" or fact.schema.get("format") == "duration"
        if reading and (
            reading.status != "doubtful" or (is_converted and spec.needs_consent and not reading.is_disputed)
        ):
            found[fact.name] = reading.value
    return found


def _question_behind(turn: TreeTurn, variables: list[str]) -> str | None:
    """The latest question that gave one of `variables`, unless going back to it would repeat a tool's effect."""
    for step in reversed(turn.walk.path):
        node = turn.tree.nodes[step.node]
        if isinstance(node, ToolNode) and step.status in (None, "unknown"):
            break
        if isinstance(node, QuestionNode) and step.node in variables:
            return step.node
    return None
