"""Acts on the user's feedback at a review or on the draft: acceptance, refusal, a change or a question."""

from functools import partial

from errandry.strategies import phrases
from errandry.strategies.plain_text import ask_text
from errandry.strategies.tree.results import ask_result, readable
from errandry.strategies.tree.turn import TreeTurn, completed, started
from errandry.strategies.tree.walk import Feedback, WalkStep
from errandry.tasks.trees.model import PromptNode, ReviewNode


async def act_on_feedback(turn: TreeTurn, feedback: Feedback) -> None:
    walk, draft = turn.walk, turn.context.draft
    node = turn.tree.nodes.get(walk.at or "")
    if walk.at and isinstance(node, ReviewNode) and not feedback.on_draft:
        review: str | None = walk.at
        step: WalkStep | None = turn.reviewed(walk.at, node)
    else:
        review, step = None, walk.latest_draft(turn.tree)
    text = turn.prompts.values()[step.node] if step else walk.unsent.draft or (draft.text if draft else "")
    match feedback.intent:
        case "change" | None | "refuse" if turn.is_locked(step) and not _is_rejection(turn, review, feedback):
            await turn.say(phrases.LOCKED)
        case "change" | None:  # The first release could store a change without its intent.
            await _revise(turn, feedback, step, text)
        case "question":
            messages = turn.prompts.explanation(text, feedback.text)
            await turn.output.stream_message(partial(ask_text, turn.model, messages, "its answer"))
            walk.feedback = None
            await turn.commit()
        case "accept" | "refuse" if review and (feedback.is_early or not walk.asked):
            pass
        case "accept" if review:
            walk.given = WalkStep(node=review, answer="approved")
        case "refuse" if review and _is_rejection(turn, review, feedback):
            walk.given = WalkStep(node=review, answer="rejected", status="rejected")
        case "refuse" if review:
            turn.refused = True
        case "refuse":
            await turn.say(phrases.WHAT_TO_CHANGE if text else phrases.LISTENING)
    walk.feedback = None


def _is_rejection(turn: TreeTurn, review: str | None, feedback: Feedback) -> bool:
    return bool(feedback.intent == "refuse" and review and turn.walk.exits(turn.tree, review, "rejected"))


async def _revise(turn: TreeTurn, feedback: Feedback, step: WalkStep | None, text: str) -> None:
    """The new text replaces the step's answer, so that later nodes use it and the path does not grow."""
    walk, nodes = turn.walk, turn.tree.nodes
    node = nodes[step.node] if step else None
    schema = node.output_schema if isinstance(node, PromptNode) else None
    messages = turn.prompts.revision(text, feedback.text, schema)
    source = partial(ask_text, turn.model, messages, "the revision")
    if step and not feedback.begun:
        feedback.begun = True
        await turn.commit(started(step.node))
    if schema:
        text = await ask_result(turn.model, messages, schema, "the revision")
        turn.output.say(readable(text))
    elif isinstance(node, PromptNode):
        text = await turn.output.stream_message(source)
    else:
        text = await turn.output.draft(None, source, last=walk.at is None or walk.at in turn.stops())
    walk.feedback = None
    if isinstance(nodes.get(walk.at or ""), ReviewNode):
        walk.asked, walk.shown_at = False, None
    if step:
        step.answer = text
    await turn.commit(*([completed(step)] if step else []))
    await turn.output.write_data()
