"""What a conversation's newest entries mean for its walk. Each is taken in once, however often a turn is tried."""

from collections.abc import Iterator, Sequence

from errandry.situation import Entry, Situation
from errandry.strategies.tree.intents import plain_intent
from errandry.strategies.tree.walk import Remark, Step, Walk
from errandry.tasks.actions import task_actions
from errandry.trees.model import QuestionNode, ReviewNode, ToolNode, Tree
from errandry.trees.routes import TreeError


def hear(tree: Tree, situation: Situation) -> Walk:
    """The stored walk, brought up to date with the history. Raises again what stopped it, if that still stands."""
    walk = Walk.model_validate(situation.state)
    news = list(_news(walk, situation.history))
    said = [entry for entry in news if entry.role == "user"]
    if walk.stuck and not said and (walk.at is None or walk.stuck.turn_id == situation.turn_id):
        raise TreeError(walk.stuck.code, walk.stuck.detail)
    # The user may have edited the draft by hand, and later nodes must work from what they see.
    if situation.draft and walk.unsent.draft is None and (step := walk.latest_draft(tree)):
        step.answer = situation.draft.text
    if walk.at and walk.asked and isinstance(tree.nodes[walk.at], ToolNode):
        _hear_fate(walk, walk.at, tree, news)
    if said:
        walk = _hear_user(walk, tree, situation, said)
    walk.stuck = None
    return walk


def _news(walk: Walk, history: Sequence[Entry]) -> Iterator[Entry]:
    """The tool results and unanswered messages past `walk.heard`, which is moved on."""
    answered = max((place for place, entry in enumerate(history) if entry.role == "assistant"), default=-1)
    exchange = results = 0
    for place, entry in enumerate(history):
        results = (results if entry.exchange == exchange else 0) + (entry.role == "tool")
        exchange = entry.exchange
        if (exchange, results) > walk.heard:
            walk.heard = (exchange, results)
            if entry.role == "tool" or (entry.role == "user" and place > answered):
                yield entry


def _hear_fate(walk: Walk, node: str, tree: Tree, news: Sequence[Entry]) -> None:
    walk.asked = False
    fate = next((entry for entry in news if entry.role == "tool"), None)
    if fate is None:
        walk.given = Step(node=node, answer="The result is no longer in the history.", status="unknown")
        return
    status = fate.status
    if status in ("expired", "superseded") and not walk.exits(tree, node, status):
        # A typed "no" is a denial. A typed "yes" is never consent: like any other text, it gets a new proposal.
        if plain_intent(news[-1].text) != "refuse":
            return
        status = "denied"
    walk.given = Step(node=node, answer=fate.text, status=None if status == "succeeded" else status)


def _hear_user(walk: Walk, tree: Tree, situation: Situation, said: Sequence[Entry]) -> Walk:
    last = said[-1]
    plain = plain_intent(last.text) in ("accept", "refuse")
    text = _joined(*(entry.text for entry in said))
    node = tree.nodes[walk.at] if walk.at else None
    action = task_actions(situation.task).get(last.action or "")
    drafted = walk.latest_draft(tree) if walk.path else situation.draft
    ended = node is None and not walk.stuck
    on_draft = bool(action and action.needs_draft and not plain) or bool(ended and (drafted or (walk.path and plain)))
    if last.action == "start":
        return Walk(at=tree.start, message=text, heard=walk.heard)
    if not (node or on_draft):
        return Walk(at=tree.start, message=text, heard=walk.heard, unsent=walk.unsent)
    if on_draft or isinstance(node, ReviewNode):
        unmet = walk.remark.text if walk.remark else ""
        walk.remark = Remark(text=last.text if plain else _joined(unmet, text), on_draft=on_draft)
    elif walk.at and walk.asked and isinstance(node, QuestionNode):
        walk.given = Step(node=walk.at, answer=text)
    elif not plain and text != walk.message:
        walk.message, walk.arguments = _joined(walk.message, text), {}
    return walk


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
