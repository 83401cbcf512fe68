"""Chooses the language in which to answer the user."""

from errandry.conversation.calls import Model
from errandry.conversation.context import TurnContext
from errandry.conversation.given_facts import without_lines
from errandry.conversation.tokens import clip
from errandry.formats.languages import candidates, detect, name_of
from errandry.strategies.reading.asking import ask_option, short_prompt
from errandry.strategies.templating import render
from errandry.tasks.forms import split_inputs

_MOST_MESSAGES = 20
_MESSAGE_TOKENS = 60


def user_language(context: TurnContext) -> str | None:
    """The caller's choice, or else the language of the latest text that clearly has one."""
    if context.user.language:
        return context.user.language
    messages = _user_texts(context)
    fields = split_inputs(context.task, context.inputs)[0].values()
    form = "\n".join(value for value in fields if isinstance(value, str))
    found = (detect(text, context.language) for text in reversed([form, *messages][-_MOST_MESSAGES:]))
    return next(filter(None, found), context.language)


async def opening_language(model: Model, context: TurnContext) -> str | None:
    """For a first message that is too short for `detect`: the library's best guess, if the model makes the same."""
    texts = _user_texts(context)
    codes = candidates(texts[0]) if len(texts) == 1 else []
    if not codes or codes[0] == "en":  # With no language, replies are in English anyway.
        return None
    prompt = short_prompt(model, "language", lambda _: render("language", "user", clip(texts[0], _MESSAGE_TOKENS)))
    names = dict.fromkeys([*map(name_of, (*codes, "en")), "unclear"])
    return codes[0] if await ask_option(model, prompt, "language", list(names)) == name_of(codes[0]) else None


def _user_texts(context: TurnContext) -> list[str]:
    """Without the names of given facts, which are in the language of the task's author."""
    return [
        "\n".join([without_lines(entry).text, *(value for value in entry.facts.values() if isinstance(value, str))])
        for entry in context.history
        if entry.role == "user" and not entry.action
    ]
