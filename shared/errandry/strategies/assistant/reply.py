"""The reply of a turn that no task serves."""

import re
from collections.abc import Mapping, Sequence

from errandry.conversation.calls import Model, PromptMessage
from errandry.conversation.clock import prompt_day
from errandry.conversation.context import Ending, Entry, Output, TurnContext
from errandry.conversation.inbox import Inbox
from errandry.conversation.labels import with_labels
from errandry.conversation.scope import whole_thread
from errandry.conversation.tokens import clip, count_tokens
from errandry.formats.languages import name_of
from errandry.replies.tags.writing import TagWriter
from errandry.strategies import phrases
from errandry.strategies.asides import tell_news, tell_outcome
from errandry.strategies.background import excerpt
from errandry.strategies.excerpt_messages import documents
from errandry.strategies.plain_text import ask_text
from errandry.strategies.reading.asking import fitted
from errandry.strategies.reading.language import opening_language, user_language
from errandry.strategies.templating import render
from errandry.strategies.variables import own_instructions
from errandry.strategies.voice import Voice
from errandry.tasks.forms import split_inputs
from errandry.tasks.model import Task

_LABEL_CHARACTERS = 300
_EARLIER_ENTRIES = 6
_DEFINITION_TOKENS = 80


async def answer(context: TurnContext, model: Model, output: Output) -> Ending:
    """It keeps no state and no facts, so those of the task served last stay as they are."""
    writer, inbox = TagWriter(output.write), Inbox.of(context)
    language = user_language(context) or await opening_language(model, context)
    voice = Voice(model, language)
    if language and language != context.language:
        writer.language(language)
    told = [await tell_news(context, model, inbox.news, language)]
    told += [await tell_outcome(context, voice, result, language) for result in inbox.outcomes]
    if opening := "".join(f"{paragraph}\n\n" for paragraph in told if paragraph):
        with writer.message() as write:
            write(opening)
    if context.undecided:
        lines = [f"{number}. {_label(task, language)}" for number, task in enumerate(context.undecided, 1)]
        question = await voice.say(phrases.WHICH_TASK)
        with writer.question() as write:
            write("\n".join([question, *lines]))
    elif said := [entry for entry in inbox.said if entry.text.strip()]:
        with writer.message() as write:
            await ask_text(model, _prompt(context, said, model.prompt_tokens, language), "the reply", write)
    elif not opening:
        with writer.message() as write:
            write(await voice.say(phrases.LISTENING))
    return Ending()


def offered_in(reply: str, tasks: Mapping[str, Task]) -> list[str]:
    """The names of the two tasks between which `reply` asks the user to pick, if it does."""
    found = re.search(r"\n1\. (.+)\n2\. (.+)\Z", reply)
    names: list[str] = []
    for label in found.groups() if found else ():
        fitting = (name for name, task in tasks.items() if name not in names and label in _labels(task))
        names += filter(None, [next(fitting, None)])
    return names if len(names) == 2 else []


def _label(task: Task, language: str | None) -> str:
    """The user is not shown `definition_for_system`, which is written for the model."""
    parts = (task.title(language), task.display(language).definition_for_user)
    return " ".join(": ".join(filter(None, parts))[:_LABEL_CHARACTERS].split())


def _labels(task: Task) -> list[str]:
    return [_label(task, code) for code in [None, *(shown.language_code for shown in task.task_displayed_data)]]


def _prompt(context: TurnContext, said: Sequence[Entry], room: int, language: str | None) -> list[PromptMessage]:
    assistant, user, rules = context.task, context.user, own_instructions(context)
    today = prompt_day(context)
    earlier = [entry for entry in whole_thread(context) if entry not in said][-_EARLIER_ENTRIES:]
    inputs, images = split_inputs(assistant, context.inputs)

    def messages(tokens: int) -> list[PromptMessage]:
        system = render(
            "no_task",
            "system",
            context.persona,
            assistant.definition_for_system,
            _definitions(context.tasks, tokens // 2),
            assistant.final_instruction,
            rules,
            today,
            user.name,
            clip(user.company_knowledge or "", tokens // 4),
            clip("\n".join(f"{name}: {value}" for name, value in inputs.items()), tokens // 4),
            language and name_of(language),
        )
        request = PromptMessage("user", clip("\n".join(entry.text for entry in said), tokens // 2), images=images)
        given = [*excerpt(context, earlier, tokens // 4), *documents(context.excerpts, tokens // 2)]
        return with_labels([PromptMessage("system", system), *given, request])

    return fitted(messages, room)


def _definitions(tasks: Sequence[Task], tokens: int) -> list[str]:
    """As many as fit, from the first."""
    lines = []
    for task in tasks:
        line = " ".join(clip(task.definition_for_system, _DEFINITION_TOKENS).split())
        if (tokens := tokens - count_tokens(line) - 2) < 0:
            break
        lines.append(line)
    return lines
