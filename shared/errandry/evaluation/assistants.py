"""An assistant's case: each of its turns is given to a task, and the last is then run as that task's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from errandry.evaluation.contexts import context_of
from errandry.evaluation.expectations import UNSAID
from errandry.evaluation.model import Case, CaseMessage, Member
from errandry.strategies.assistant.choice import Choice, OpenModel, Rank, choose
from errandry.tasks.model import Task


@dataclass(frozen=True, slots=True)
class Assigned:
    case: Case
    """Each of its messages has a `task`."""
    choice: Choice
    """That of the last turn."""


async def assign(case: Case, assistant: Task, members: Mapping[str, Member], rank: Rank, model: OpenModel) -> Assigned:
    """Makes the choice for each turn whose task the case does not name, as a worker would have made it then."""
    tasks = {name: member.task for name, member in members.items()}
    done: list[CaseMessage] = []
    choice = Choice(None)
    for index, message in enumerate(case.messages):
        served = list(dict.fromkeys(each.task for each in reversed(done) if each.task))
        done.append(message.model_copy(update={"task": None}))
        if message.is_incoming and not message.has_turn:
            done[-1] = message.model_copy(update={"task": message.task or None})
            continue
        first = max((place + 1 for place, each in enumerate(done[:-1]) if _ends_turn(each)), default=0)
        if (named := _named(case.messages, index)) != UNSAID:
            choice = Choice(named)
        elif message.action:
            choice = Choice(next(iter(served), None))
        elif message.is_incoming:
            history = context_of(case.model_copy(update={"messages": _answered(done)}), assistant, (), "").history
            choice = await choose(assistant, history, tasks, served, rank, model)
            if choice.first_exchange is not None:
                first = len(done) - sum(entry.exchange >= choice.first_exchange for entry in history)
        elif message.role == "tool":
            proposals = (each for each in reversed(done[:-1]) if each.tool and message.tool in (None, each.tool))
            choice = next((Choice(each.task) for each in proposals), choice)
        for place in range(first, len(done)):
            if done[place].task is None and (done[place].is_incoming or place == index):
                done[place] = done[place].model_copy(update={"task": choice.task})
    return Assigned(case.model_copy(update={"messages": done}), choice)


def _named(messages: Sequence[CaseMessage], index: int) -> str | None:
    """The task that a message names, or else its reply."""
    message, following = messages[index], messages[index + 1 : index + 2]
    if message.task == UNSAID and following and following[0].role == "assistant":
        return following[0].task
    return message.task


def _ends_turn(message: CaseMessage) -> bool:
    return not message.is_incoming or message.has_turn


def _answered(messages: Sequence[CaseMessage]) -> list[CaseMessage]:
    """Without their actions, which only their own tasks know."""
    return [message.model_copy(update={"action": None}) for message in messages]
