"""The two short calls of a choice."""

from collections.abc import Mapping, Sequence

from errandry.conversation.calls import Model
from errandry.conversation.tokens import clip
from errandry.strategies.assistant.ranking import Match
from errandry.strategies.reading.asking import ask_json, ask_option, short_prompt
from errandry.strategies.templating import render
from errandry.tasks.model import Task

NONE = "n/a"
"""No task can have this name, since it holds a slash."""
UNDER_WAY, BEGUN = "under way", "begun earlier"

_MESSAGE_TOKENS = 200
_LINE_TOKENS = 100
_SHOWN_EXAMPLES = 2


async def is_new_subject(model: Model, task: Task, shown: str, message: str) -> bool | None:
    """Whether `message` leaves `task`, whose last reply was `shown`. None if the model gives no usable answer."""

    def question(tokens: int) -> str:
        lines = (_line(text, tokens) for text in (task.definition_for_system, shown))
        return render("subject", "user", *lines, _line(message, tokens, _MESSAGE_TOKENS))

    answer = await ask_option(model, short_prompt(model, "subject", question), "subject", ["same", "new"])
    return None if answer is None else answer == "new"


async def ask_task(
    model: Model, matches: Sequence[Match], message: str, marks: Mapping[str, str] = {}, shown: str = ""
) -> str | None:
    """The name of one of `matches`, or `NONE`. None if the model gives no usable answer.

    `marks` says of some tasks that they are `UNDER_WAY` or `BEGUN`, and `shown` is the reply that `message` follows.
    """

    def prompt(tokens: int) -> str:
        tasks = [
            (
                match.task.name_for_system,
                _line(match.task.definition_for_system, tokens),
                [_line(example, tokens) for example in match.examples[:_SHOWN_EXAMPLES]],
                marks.get(match.task.name_for_system, ""),
            )
            for match in matches
        ]
        return render("choice", "user", tasks, _line(shown, tokens), _line(message, tokens, _MESSAGE_TOKENS))

    names = [match.task.name_for_system for match in matches]
    # Offered "none" beside the tasks, a small model takes it for every message that is not worded like an example.
    fields = {"task": {"type": "string", "enum": names}, "field": {"type": "string", "enum": ["same", "unrelated"]}}
    answer = await ask_json(model, short_prompt(model, "choice", prompt), fields, 128)
    task, field = (str(answer.get(key)).strip().casefold() for key in fields)
    name = next((name for name in names if name.casefold() == task), None)
    return NONE if field == "unrelated" or (answer and not name and task == "none") else name


def _line(text: str, tokens: int, most: int = _LINE_TOKENS) -> str:
    """On one line, so that no text can pass for another part of the prompt."""
    return " ".join(clip(text, min(tokens, most)).split())
