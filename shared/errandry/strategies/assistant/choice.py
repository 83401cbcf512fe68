"""Chooses the task that serves a turn. The model is asked only where the ranking is in doubt."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from errandry.conversation.calls import Model
from errandry.conversation.context import Entry
from errandry.conversation.inbox import has_question, last_reply, unanswered
from errandry.strategies.assistant.asking import BEGUN, NONE, UNDER_WAY, ask_task, is_new_subject
from errandry.strategies.assistant.rankers import is_long
from errandry.strategies.assistant.ranking import Match, Ranking
from errandry.strategies.assistant.reply import offered_in
from errandry.strategies.reading.intents import as_shown, gives_answer
from errandry.strategies.reading.quotes import words
from errandry.tasks.model import Task

Rank = Callable[[Sequence[Task], str], Awaitable[Ranking]]
OpenModel = Callable[[], Awaitable[Model]]
"""Called before each model call, so that a choice that needs none waits for no model."""

_SHORT_WORDS = 3
_EARLIER_TASKS = 2


@dataclass(frozen=True, slots=True)
class Choice:
    task: str | None
    between: Sequence[str] = ()
    """With no task: those that fit equally, of which the user is asked to pick one."""
    first_exchange: int | None = None
    """If the user has just picked: the exchange of their request, which the task then answers."""


async def choose(
    assistant: Task,
    history: Sequence[Entry],
    tasks: Mapping[str, Task],
    served: Sequence[str],
    rank: Rank,
    model: OpenModel,
) -> Choice:
    """`history` has the entries of all tasks. `served` names the tasks that have had a turn, the latest first.

    The assistant's own `examples` are messages that no task should serve, so it is ranked like one more task.
    """
    own = assistant.name_for_system
    choice = await _choose(history, {**tasks, own: assistant} if assistant.examples else tasks, served, rank, model)
    if own in choice.between:
        return Choice(next(name for name in choice.between if name != own))
    return Choice(None) if choice.task == own else choice


async def _choose(
    history: Sequence[Entry], tasks: Mapping[str, Task], served: Sequence[str], rank: Rank, model: OpenModel
) -> Choice:
    served = [name for name in served if name in tasks]
    in_hand = _task_in_hand(history, served)
    new = [entry for entry in unanswered(history) if entry.task is None and entry.role in ("user", "event")]
    said = [entry for entry in new if entry.role == "user" and entry.has_turn]
    # The backend's news changes no subject, but it may open a conversation.
    read = said or ([] if in_hand else [entry for entry in new if entry.has_turn])
    message = "\n".join(entry.text for entry in read).strip()
    if not (message and tasks):
        return Choice(in_hand)
    ranking = await rank(list(tasks.values()), message)
    chooser = _Chooser(history, tasks, served, message, ranking, model)
    reply = last_reply(history)
    if reply and reply.task is None and (offered := offered_in(reply.text, tasks)):
        return await chooser.after_question(reply, offered)
    return await (chooser.stay_or_leave(in_hand) if in_hand else chooser.afresh())


class _Chooser:
    def __init__(
        self,
        history: Sequence[Entry],
        tasks: Mapping[str, Task],
        served: Sequence[str],
        message: str,
        ranking: Ranking,
        model: OpenModel,
    ) -> None:
        self.history, self.tasks, self.served, self.model = history, tasks, served, model
        self.message, self.ranking = message, ranking
        self.best = ranking.matches[0].task.name_for_system

    async def stay_or_leave(self, in_hand: str) -> Choice:
        ranking, earlier = self.ranking, [name for name in self.served if name != in_hand][:_EARLIER_TASKS]
        if ranking.is_likely and self.best == in_hand:
            return Choice(in_hand)
        if ranking.is_certain and not is_long(self.message):
            return Choice(self.best)
        reply = last_reply(self.history)
        is_short = len(words(self.message)) <= _SHORT_WORDS and not (reply and reply.task is None)
        if is_short and (self.best == in_hand or not ranking.is_near):
            return Choice(in_hand)
        own = self._last_reply_of(in_hand)
        shown = as_shown(own)
        is_new = await is_new_subject(await self.model(), self.tasks[in_hand], shown, self.message)
        if not (ranking.is_likely if is_new is None else is_new):
            return Choice(in_hand)
        # A wrong switch loses the user's answer, so one that the ranking does not bear out needs a second reading.
        if own is reply and not ranking.is_likely and await self._answers_open_question(in_hand):
            return Choice(in_hand)
        choice = await self.afresh(earlier, in_hand, shown)
        # "And next year?" is like no example. A reply with no task has no documents, and would make the answer up.
        is_unclaimed = self.tasks[choice.task].tasks and is_short if choice.task else not choice.between
        is_follow_up = is_unclaimed and own is reply and has_question(self.message)
        return Choice(in_hand) if is_follow_up and self.tasks[in_hand].knowledge else choice

    async def afresh(self, earlier: Sequence[str] = (), in_hand: str | None = None, shown: str = "") -> Choice:
        ranking, is_plain = self.ranking, not is_long(self.message)
        if is_plain and ranking.is_likely:
            return Choice(self.best)
        if is_plain and ranking.is_none and not earlier:
            return Choice(None)
        marks = dict.fromkeys(earlier, BEGUN) | ({in_hand: UNDER_WAY} if in_hand else {})
        matches = self._with(list(marks))
        pair = [match.task.name_for_system for match in matches[:2]]
        if is_plain and ranking.is_shared and not marks.keys() & pair:
            return Choice(None, pair)
        name = await ask_task(await self.model(), matches, self.message, marks, shown)
        if name is None:  # The model gave no usable answer.
            name = self.best if ranking.is_near else in_hand or NONE
        elif is_plain and ranking.is_far and name not in (self.best, *self.served):
            name = NONE  # So weak a match counts only if the ranking and the model agree on it.
        if is_plain and ranking.is_tied and name in pair and name not in self.served:
            # A model that has a reason names the same task when the two change places.
            again = await ask_task(
                await self.model(), [matches[1], matches[0], *matches[2:]], self.message, marks, shown
            )
            if again != name and again in pair:
                return Choice(None, pair)
        # A small model takes the first in the list, and overlooks that the user was busy with the second.
        for begun in earlier if name not in self.served else ():
            if begun in pair and await self._answers_open_question(begun):
                return Choice(begun)
        return Choice(None if name == NONE else name)

    async def after_question(self, question: Entry, offered: Sequence[str]) -> Choice:
        """The user was asked to pick one of `offered`, which are numbered from 1."""
        numbers = {str(number): name for number, name in enumerate(offered, 1)}
        name = numbers.get(self.message.strip(" .)"))
        if name is None and self.ranking.is_likely:
            name = self.best
        elif name is None:
            matches = self._with(offered)
            matches.sort(key=lambda match: [*offered, match.task.name_for_system].index(match.task.name_for_system))
            name = await ask_task(await self.model(), matches, self.message, shown=question.text)
        if name not in offered:
            return Choice(None if name == NONE else name)
        before = (entry for entry in reversed(self.history) if entry.exchange <= question.exchange)
        request = takewhile(lambda entry: entry is question or entry.role != "assistant", before)
        return Choice(name, first_exchange=min(entry.exchange for entry in request if entry.task is None))

    def _last_reply_of(self, task: str) -> Entry | None:
        return last_reply([entry for entry in self.history if entry.task == task])

    async def _answers_open_question(self, task: str) -> bool:
        shown = as_shown(self._last_reply_of(task))
        return has_question(shown) and await gives_answer(await self.model(), shown, self.message)

    def _with(self, names: Sequence[str]) -> list[Match]:
        """The best matches, and then those of `names` that are not among them."""
        ranked = {match.task.name_for_system for match in self.ranking.matches}
        more = [self.tasks[name] for name in names if name not in ranked]
        return [*self.ranking.matches, *(Match(task, task.examples) for task in more)]


def _task_in_hand(history: Sequence[Entry], served: Sequence[str]) -> str | None:
    """The task served last, unless it only told an outcome or news while the user was busy with another."""
    for entry in reversed(history):
        wants_answer = entry.call or entry.draft_version or has_question(entry.text)
        if entry.task in served and (entry.role == "user" or (entry.role == "assistant" and wants_answer)):
            return entry.task
    return next(iter(served), None)
