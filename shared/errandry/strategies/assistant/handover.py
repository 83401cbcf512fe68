"""Passes a draft on to the next task, as in "now make an email of that", where that task's prompts hold no history."""

from dataclasses import replace

from errandry.conversation.calls import Model
from errandry.conversation.context import TurnContext
from errandry.conversation.scope import served_name
from errandry.conversation.tokens import clip
from errandry.strategies.reading.asking import ask_option, short_prompt
from errandry.strategies.templating import render

_TITLE_TOKENS = 60
_MESSAGE_TOKENS = 200


async def with_handed_draft(context: TurnContext, model: Model) -> TurnContext:
    """If a task's first message refers to another task's draft, that text is added to the message."""
    *earlier, last = context.history
    draft, name = context.other_draft, served_name(context)
    is_first = not any(entry.role == "assistant" and entry.task == name for entry in earlier)
    if not (draft and name and is_first and last.role == "user" and last.text and not last.action):
        return context

    def question(tokens: int) -> str:
        about = " ".join(clip(draft.title or draft.text, _TITLE_TOKENS).split())
        return render("reference", "user", about, clip(last.text, min(tokens, _MESSAGE_TOKENS)))

    if await ask_option(model, short_prompt(model, "reference", question), "from", ["text", "scratch"]) != "text":
        return context
    text = "\n\n".join(filter(None, (last.text, draft.title, draft.text)))
    return replace(context, history=[*earlier, replace(last, text=text)])
