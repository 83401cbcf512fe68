"""Acts on what the user says at a review, or about the draft: a verdict, a change to make, or a question."""

from functools import partial

from errandry.strategies.tree import phrases
from errandry.strategies.tree.asking import ask_choice, ask_text
from errandry.strategies.tree.intents import Intent, chosen_intent, intent_choice, plain_intent
from errandry.strategies.tree.turn import Turn, completed, started
from errandry.strategies.tree.walk import Remark, Step
from errandry.trees.model import PromptNode, ReviewNode


async def act_on_remark(turn: Turn, remark: Remark) -> None:
    walk, draft = turn.walk, turn.situation.draft
    node = turn.tree.nodes.get(walk.at or "")
    if walk.at and isinstance(node, ReviewNode) and not remark.on_draft:
        review: str | None = walk.at
        step: Step | None = turn.reviewed(walk.at, node)
    else:
        review, step = None, walk.latest_draft(turn.tree)
    text = step.answer if step else walk.unsent.draft or (draft.text if draft else "")
    match await _intent(turn, remark):
        case "change":
            await _revise(turn, remark, step, text)
        case "question":
            messages = turn.prompts.explanation(text, remark.text)
            await turn.show.stream_message(partial(ask_text, turn.model, messages, "its answer"))
            walk.remark = None
            await turn.commit()
        case "accept" if review and walk.asked:
            walk.given = Step(node=review, answer="approved")
        case "refuse" if review and walk.exits(turn.tree, review, "rejected"):
            walk.given = Step(node=review, answer="rejected", status="rejected")
        case "refuse" if review:
            turn.refused = True
        case "refuse" if text:
            turn.show.say(turn.worded(phrases.WHAT_TO_CHANGE))
    walk.remark = None


async def _intent(turn: Turn, remark: Remark) -> Intent:
    remark.intent = remark.intent or plain_intent(remark.text)
    if remark.intent is None and (node := intent_choice(remark.text, at_review=not remark.on_draft)):
        messages = turn.prompts.choice(node, remark=remark.text)
        remark.intent = chosen_intent(
            await ask_choice(turn.model, messages, node.choices, "its reading of the message"), node
        )
        await turn.commit()
    return remark.intent or "change"


async def _revise(turn: Turn, remark: Remark, step: Step | None, text: str) -> None:
    """The new text replaces the step's answer, so that later nodes use it and the path does not grow."""
    walk, nodes = turn.walk, turn.tree.nodes
    source = partial(ask_text, turn.model, turn.prompts.revision(text, remark.text), "the revision")
    if step and not remark.begun:
        remark.begun = True
        await turn.commit(started(step.node))
    if step and isinstance(nodes[step.node], PromptNode):
        text = await turn.show.stream_message(source)
    else:
        text = await turn.show.draft(None, source, last=walk.at is None or walk.at in turn.stops())
    walk.remark = None
    if isinstance(nodes.get(walk.at or ""), ReviewNode):
        walk.asked = False
    if step:
        step.answer = text
    await turn.commit(*([completed(step)] if step else []))
