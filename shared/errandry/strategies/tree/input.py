"""Applies new history entries to a walk. Each entry is read once, however often the turn is retried."""

from collections.abc import Iterator, Sequence

from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.history import awaits_staff, is_early
from errandry.strategies.intents import plain_intent
from errandry.strategies.tree.walk import Edit, Feedback, Walk, WalkStep
from errandry.tasks.actions import task_actions
from errandry.tasks.trees.model import QuestionNode, ReviewNode, ToolNode, Tree
from errandry.tasks.trees.routes import TreeError


def read_input(tree: Tree, context: TurnContext) -> Walk:
    """Returns the stored walk, updated from the history. Re-raises the error that stopped it, if that still applies."""
    walk = Walk.model_validate(context.state)
    unread = list(_unread_entries(walk, context.history))
    said = [entry for entry in unread if entry.role == "user"]
    if walk.stuck and not said and (walk.at is None or walk.stuck.turn_id == context.turn_id):
        raise TreeError(walk.stuck.code, walk.stuck.detail)
    # The user may have edited the draft by hand, and later nodes must work from what they see.
    if context.draft and walk.unsent.draft is None and (step := walk.latest_draft(tree)):
        step.answer = context.draft.text
    reply = next((entry for entry in reversed(context.history) if entry.role == "assistant"), None)
    if walk.asked and walk.shown_at is None and reply and reply.created_at:
        walk.shown_at = reply.created_at.timestamp()
    if walk.at is None and walk.shown_at is None and any(isinstance(tree.nodes[s.node], ToolNode) for s in walk.path):
        times = (entry.created_at.timestamp() for entry in context.history if entry.role != "user" and entry.created_at)
        walk.shown_at = max(times, default=None)
    if walk.at and walk.asked and isinstance(node := tree.nodes[walk.at], ToolNode):
        _read_result(walk, walk.at, tree, unread, reply, is_for_staff(context, node))
    if said:
        walk = _read_user_messages(walk, tree, context, said)
    walk.stuck = None
    return walk


def is_for_staff(context: TurnContext, node: ToolNode) -> bool:
    return any(spec.name == node.tool and awaits_staff(spec) for spec in context.tools)


def _unread_entries(walk: Walk, history: Sequence[Entry]) -> Iterator[Entry]:
    """Yields the tool results and unanswered messages after `walk.read_up_to`, and advances that position."""
    answered = max((place for place, entry in enumerate(history) if entry.role == "assistant"), default=-1)
    exchange = results = 0
    for place, entry in enumerate(history):
        results = (results if entry.exchange == exchange else 0) + (entry.role == "tool")
        exchange = entry.exchange
        if (exchange, results) > walk.read_up_to:
            walk.read_up_to = (exchange, results)
            if entry.role == "tool" or (entry.role == "user" and place > answered):
                yield entry


def _read_result(
    walk: Walk, node: str, tree: Tree, unread: Sequence[Entry], proposal: Entry | None, for_staff: bool
) -> None:
    walk.asked = False
    result = next((entry for entry in unread if entry.role == "tool"), None)
    if result is None:
        walk.given = WalkStep(node=node, answer="The result is no longer in the history.", status="unknown")
        return
    status = result.status
    if status in ("expired", "superseded") and not walk.exits(tree, node, status):
        # A typed "no" is a denial. A typed "yes" is never consent: like any other text, it gets a new proposal.
        if for_staff or is_early(unread[-1], walk.shown_at) or plain_intent(unread[-1].text) != "refuse":
            return
        status = "denied"
    walk.given = WalkStep(node=node, answer=result.text, status=None if status == "succeeded" else status)
    if proposal and proposal.call and result.call and proposal.call.arguments != result.call.arguments:
        walk.given.edit = Edit(proposed=dict(proposal.call.arguments), ran=dict(result.call.arguments))


def _read_user_messages(walk: Walk, tree: Tree, context: TurnContext, said: Sequence[Entry]) -> Walk:
    last = said[-1]
    plain = plain_intent(last.text) in ("accept", "refuse")
    text = _joined(*(entry.text for entry in said))
    node = tree.nodes[walk.at] if walk.at else None
    action = task_actions(context.task).get(last.action or "")
    drafted = walk.latest_draft(tree) if walk.path else context.draft
    ended = node is None and not walk.stuck
    on_draft = bool(action and action.needs_draft and not plain) or bool(ended and (drafted or (walk.path and plain)))
    if last.action == "start":
        return Walk(at=tree.start, message=text, read_up_to=walk.read_up_to)
    if not (node or on_draft) and is_early(last, walk.shown_at):
        return walk  # The message waited behind a call, and a new walk would make that call again.
    if not (node or on_draft):
        return Walk(at=tree.start, message=text, read_up_to=walk.read_up_to, unsent=walk.unsent)
    early = [entry for entry in said if is_early(entry, walk.shown_at)]
    if on_draft or isinstance(node, ReviewNode):
        pending = walk.feedback.text if walk.feedback else ""
        # An "ok" or "no" sent before the text was shown decides nothing, and must not replace a pending change.
        if not (plain and last in early and not on_draft):
            walk.feedback = Feedback(text=last.text if plain else _joined(pending, text), on_draft=on_draft)
        elif request := _joined(pending, *_request(said)):
            walk.feedback = Feedback(text=request, on_draft=False)
        if walk.feedback:
            walk.feedback.is_early = last in early
        _keep(walk, () if on_draft else early)
    elif walk.at and walk.asked and isinstance(node, QuestionNode) and last not in early:
        _keep(walk, early)
        walk.given = WalkStep(node=walk.at, answer=_joined(*(entry.text for entry in said if entry not in early)))
    else:
        _keep(walk, said)
    return walk


def _keep(walk: Walk, said: Sequence[Entry]) -> None:
    """Appends messages that do not answer a node to `walk.message`."""
    if (text := _joined(*_request(said))) and text != walk.message:
        walk.message, walk.arguments = _joined(walk.message, text), {}


def _request(said: Sequence[Entry]) -> list[str]:
    return [entry.text for entry in said if plain_intent(entry.text) not in ("accept", "refuse")]


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
