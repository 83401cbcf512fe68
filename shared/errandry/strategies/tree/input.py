"""Applies new history entries to a walk. Each entry is read once, however often the turn is retried."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import partial

from errandry.conversation.calls import Model
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.given_facts import given_facts, without_lines
from errandry.conversation.inbox import Inbox, is_early, last_reply, last_shown
from errandry.formats import jsontext
from errandry.strategies.reading.intents import DRAFT_SHOWN, Intent, gives_answer, is_brief, read_intent
from errandry.strategies.tree.awaiting import awaited_result, is_same_call
from errandry.strategies.tree.edits import as_text
from errandry.strategies.tree.walk import Edit, Feedback, Walk, WalkStep
from errandry.tasks.actions import BUILT_IN, task_actions
from errandry.tasks.trees.model import QuestionNode, ReviewNode, ToolNode, Tree
from errandry.tasks.trees.routes import TreeError

IntentOf = Callable[[Entry], Awaitable[Intent]]

_BARE = ("accept", "refuse", "skip")
"""The intents of a message that asks for nothing."""
_LONGEST_BARE = 1000


@dataclass(frozen=True, slots=True)
class Input:
    """The walk as it stands, and what the user must be told beside it."""

    walk: Walk
    news: Sequence[Entry]
    outcomes: Sequence[Entry]
    """The results of calls that the walk no longer waits for."""
    is_idle: bool
    """Whether nothing has come that moves the walk."""


async def read_input(tree: Tree, context: TurnContext, reader: Model) -> Input:
    """Updates the stored walk from the history. Re-raises the error that stopped it, if that still applies."""
    walk, inbox, history = Walk.model_validate(context.state), Inbox.of(context), context.history
    walk.adopt(tree)
    intent_of, read_before = partial(_intent, context, reader), walk.read_up_to
    unread = list(_unread_entries(walk, history))
    said, news, outcomes = ([e for e in each if e in unread] for each in (inbox.said, inbox.news, inbox.outcomes))
    # The user may have edited the draft by hand, and later nodes must work from what they see.
    if context.draft and walk.unsent.draft is None and (step := walk.latest_draft(tree)):
        step.answer = context.draft.text
    reply = last_reply(history)
    if walk.asked and walk.shown_at is None and reply and reply.created_at:
        walk.shown_at = reply.created_at.timestamp()
    if walk.at is None and walk.shown_at is None and any(isinstance(tree.nodes[s.node], ToolNode) for s in walk.path):
        times = (e.created_at.timestamp() for e in history if e.role in ("assistant", "tool") and e.created_at)
        walk.shown_at = max(times, default=None)
    node, has_result = tree.nodes.get(walk.at or ""), False
    if walk.asked and isinstance(node, ToolNode):
        result = awaited_result(walk, node.tool, context, unread, has_gap=history[0].exchange > read_before[0])
        if result:
            await _read_result(walk, tree, context, result, said, None if is_for_staff(context, node) else intent_of)
            has_result = walk.given is not None
        if not (said and said[-1].action == "start"):
            outcomes = [entry for entry in outcomes if entry is not result]
    elif said and node and inbox.is_interrupted:
        # The question or review is put again, unless the user comes back to the task with the very answer.
        may_answer = walk.asked and isinstance(node, QuestionNode) and not (inbox.answers_colleague or said[-1].action)
        shown = last_shown(history)
        walk.asked = bool(may_answer and shown and await gives_answer(reader, shown.text, said[-1].text))
        if isinstance(node, ReviewNode) and inbox.is_return and await _only_comes_back(said, intent_of):
            return Input(walk, news, outcomes, is_idle=False)
    if news and read_before == (0, 0) and not said and all(entry.role == "event" for entry in history):
        return Input(walk.restarted(tree, ""), news, outcomes, is_idle=False)
    # With nothing unread, or only a silent event, this is another attempt at what was read before.
    if unread and not (said or has_result) and (news or outcomes or not (inbox.said or inbox.outcomes)):
        return Input(walk, news, outcomes, is_idle=True)
    if walk.stuck and not said and (walk.at is None or walk.stuck.turn_id == context.turn_id):
        raise TreeError(walk.stuck.code, walk.stuck.detail)
    if said:
        read = _read_given_facts if given_facts(said) else _read_user_messages
        walk = await read(walk, tree, context, said, intent_of)
        if said[-1].created_at and walk.message:
            walk.sent_at.setdefault("message", said[-1].created_at.timestamp())
    walk.stuck = None
    return Input(walk, news, outcomes, is_idle=False)


async def _only_comes_back(said: Sequence[Entry], intent_of: IntentOf) -> bool:
    return len(said) == 1 and not said[0].action and is_brief(said[0].text) and await intent_of(said[0]) == "other"


def is_for_staff(context: TurnContext, node: ToolNode) -> bool:
    return any(spec.name == node.tool and spec.awaits_staff for spec in context.tools)


async def _intent(context: TurnContext, reader: Model, message: Entry) -> Intent:
    # The model sees only the ends of a long message, and would miss a request in between.
    if task_actions(context.task).get(message.action or "") in BUILT_IN or len(message.text) > _LONGEST_BARE:
        return "change"
    shown = last_shown(context.history)
    return await read_intent(reader, (shown.text if shown else "") or DRAFT_SHOWN, message.text)


def _unread_entries(walk: Walk, history: Sequence[Entry]) -> Iterator[Entry]:
    """Yields what has come in after `walk.read_up_to`, and advances that position."""
    exchange = results = 0
    for entry in history:
        results = (results if entry.exchange == exchange else 0) + (entry.role == "tool")
        exchange = entry.exchange
        if (exchange, results) > walk.read_up_to:
            walk.read_up_to = (exchange, results)
            yield entry


async def _read_result(
    walk: Walk, tree: Tree, context: TurnContext, result: Entry, said: Sequence[Entry], intent_of: IntentOf | None
) -> None:
    """`intent_of` is None if staff decide, so that no message can."""
    node, proposed, status = walk.at or "", walk.call, result.status
    walk.asked, walk.call = False, None
    # An expiry that gets a turn of its own ends the wait: a new proposal would expire in its turn, and so on for ever.
    is_final = status == "expired" and not said and result in Inbox.of(context).outcomes
    if status in ("expired", "superseded") and not is_final and not walk.exits(tree, node, status):
        # A typed "no" is a denial. A typed "yes" is never consent: like any other text, it gets a new proposal.
        if not (intent_of and said) or is_early(said[-1], walk.shown_at) or await intent_of(said[-1]) != "refuse":
            return
        status = "denied"
    walk.given = WalkStep(node=node, answer=result.text, status=None if status == "succeeded" else status)
    walk.given.arguments = dict(result.call.arguments) if result.call else None
    if proposed and result.call and not is_same_call(proposed, result.call):
        walk.given.edit = Edit(proposed=dict(proposed.arguments), ran=dict(result.call.arguments))


def _as_answer(value: object, earlier: str | None) -> str:
    """A number that is only written in another way, as 5 for 5.0, corrects nothing."""
    with suppress(InvalidOperation):
        if earlier and jsontext.is_number(value) and Decimal(earlier) == Decimal(str(value)):
            return earlier
    return as_text(value)


async def _read_given_facts(
    walk: Walk, tree: Tree, context: TurnContext, said: Sequence[Entry], intent_of: IntentOf
) -> Walk:
    """Each value answers the question of its name. One that corrects an answer takes the walk back to that question.

    In a cycle, where a question has many answers, the value is the next one.
    """
    answered = {step.node: step.answer for step in walk.path}
    values = {name: _as_answer(value, answered.get(name)) for name, value in given_facts(said).items()}
    worded = [entry for entry in map(without_lines, said) if entry.text]
    words, nodes = _joined(*(entry.text for entry in worded)), [step.node for step in walk.path]
    corrected = [
        place
        for place, step in enumerate(walk.path)
        if values.get(step.node, step.answer) != step.answer
        and not (step.node == walk.at or nodes.count(step.node) > 1 or walk.remaining.keys() & nodes[:place])
    ]
    if not (walk.at or walk.path):
        walk = walk.restarted(tree, words)
    elif corrected:
        walk = walk.rewound(tree, corrected[0])
        walk.message = _joined(walk.message, words)
    elif walk.at in values:
        walk.message = _joined(walk.message, words)
    elif worded:
        walk = await _read_user_messages(walk, tree, context, worded, intent_of)
    answers = {step.node: step.answer for step in walk.path if step.node != walk.at}
    walk.known |= {name: value for name, value in values.items() if answers.get(name) != value}
    return walk


async def _read_user_messages(
    walk: Walk, tree: Tree, context: TurnContext, said: Sequence[Entry], intent_of: IntentOf
) -> Walk:
    last, text = said[-1], _joined(*(entry.text for entry in said))
    if last.action == "start":
        return walk.restarted(tree, text)
    node = tree.nodes[walk.at] if walk.at else None
    action = task_actions(context.task).get(last.action or "")
    # In the first release, a workflow's draft came from what is now a prompt.
    is_own_draft = not walk.path or context.task.task_type == "workflow"
    step = walk.latest_draft(tree)
    drafted = step or (is_own_draft and context.draft)
    if node is None and (tree.is_locked(step.node) if step else walk.locked) and await intent_of(last) == "other":
        drafted = None  # It is not about the text, so it is a new request.
    ended = node is None and not walk.stuck
    on_draft = bool(
        (ended and (drafted or (walk.path and await intent_of(last) in _BARE)))
        or (action and action.needs_draft and await intent_of(last) not in _BARE)
    )
    if not (node or on_draft) and is_early(last, walk.shown_at):
        return walk  # The message waited behind a call, and a new walk would make that call again.
    if not (node or on_draft):
        return walk.restarted(tree, text).model_copy(update={"unsent": walk.unsent})
    early = [entry for entry in said if is_early(entry, walk.shown_at)]
    if on_draft or isinstance(node, ReviewNode):
        # An "ok" or "no" sent before the text was shown decides nothing, and must not replace a pending change.
        if await intent_of(last) in _BARE and (on_draft or last not in early):
            walk.feedback = Feedback(text=last.text, on_draft=on_draft, intent=await intent_of(last))
        else:
            walk.feedback = await _requested(walk.feedback, said, on_draft, intent_of)
        if walk.feedback:
            walk.feedback.is_early = last in early
        await _keep(walk, () if on_draft else early, intent_of)
    elif walk.at and walk.asked and isinstance(node, QuestionNode) and last not in early:
        await _keep(walk, early, intent_of)
        walk.given = WalkStep(node=walk.at, answer=_joined(*(entry.text for entry in said if entry not in early)))
        walk.sent_at |= {walk.at: last.created_at.timestamp()} if last.created_at else {}
    elif walk.asked and isinstance(node, ToolNode):  # Asking after the call adds nothing to the request.
        await _keep(walk, [entry for entry in said if await intent_of(entry) != "question"], intent_of)
    else:
        await _keep(walk, said, intent_of)
    return walk


async def _requested(
    pending: Feedback | None, said: Sequence[Entry], on_draft: bool, intent_of: IntentOf
) -> Feedback | None:
    """All that is asked for and not yet done. It is a change unless it is only questions."""
    parts = [(pending.text, pending.intent)] if pending else []
    parts += [(entry.text, await intent_of(entry)) for entry in said]
    if not (parts := [(text, intent) for text, intent in parts if intent not in _BARE]):
        return pending
    is_question = all(intent == "question" for _, intent in parts)
    text = _joined(*(text for text, _ in parts))
    return Feedback(text=text, on_draft=on_draft, intent="question" if is_question else "change")


async def _keep(walk: Walk, said: Sequence[Entry], intent_of: IntentOf) -> None:
    """Appends messages that do not answer a node to `walk.message`, unless they are a bare yes or no."""
    text = _joined(*[entry.text for entry in said if await intent_of(entry) not in ("accept", "refuse")])
    if text and text != walk.message:
        walk.message, walk.arguments = _joined(walk.message, text), {}


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
