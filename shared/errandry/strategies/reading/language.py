"""Chooses the language in which to answer the user."""

from errandry.conversation.context import TurnContext
from errandry.formats.languages import detect
from errandry.tasks.forms import split_inputs

_MOST_MESSAGES = 20


def user_language(context: TurnContext) -> str | None:
    """The caller's choice, or else the language of the latest text that clearly has one."""
    if context.user.language:
        return context.user.language
    messages = [entry.text for entry in context.history if entry.role == "user" and not entry.action]
    fields = split_inputs(context.task, context.inputs)[0].values()
    form = "\n".join(value for value in fields if isinstance(value, str))
    found = (detect(text, context.language) for text in reversed([form, *messages][-_MOST_MESSAGES:]))
    return next(filter(None, found), context.language)
