"""What a user's reply does: agree, refuse, ask for a change, ask a question, or pass."""

from typing import Literal, cast, get_args

from errandry.conversation.calls import Model
from errandry.conversation.context import Entry
from errandry.conversation.inbox import has_question
from errandry.conversation.tokens import clip
from errandry.strategies.reading.asking import ask_option, short_prompt
from errandry.strategies.reading.quotes import words
from errandry.strategies.templating import render

Intent = Literal["accept", "refuse", "change", "question", "skip", "other"]

DRAFT_SHOWN = "Here is the text."
"""What stands for a draft in the short prompts, as in their examples."""

_GREETING_WORDS = 4
_BRIEF_WORDS = 10

_SHOWN_TOKENS = 80
_MESSAGE_TOKENS = 400


def as_shown(reply: Entry | None) -> str:
    return "" if reply is None else DRAFT_SHOWN if reply.draft_version else reply.text


async def read_intent(model: Model, shown: str, message: str) -> Intent:
    """`shown` is what the assistant last said. "OK", which a review asks for by name, needs no call."""
    if message.strip(" \n.!").casefold() == "ok":
        return "accept"
    if not message.strip():
        return "other"

    def question(tokens: int) -> str:
        return render("intent", "user", clip(shown, _SHOWN_TOKENS), clip(message, min(tokens, _MESSAGE_TOKENS)))

    intent = await ask_option(model, short_prompt(model, "intent", question), "intent", get_args(Intent))
    # An approval that was never given costs more than a needless question.
    return "question" if intent == "accept" and has_question(message) else cast(Intent, intent or "other")


def is_brief(message: str) -> bool:
    """Whether it is too short to hold a request beside the wish to go back to a task."""
    return len(words(message)) <= _BRIEF_WORDS


async def gives_answer(model: Model, question: str, message: str) -> bool:
    def asked(tokens: int) -> str:
        return render("answer", "user", clip(question, _SHOWN_TOKENS), clip(message, min(tokens, _MESSAGE_TOKENS)))

    return await ask_option(model, short_prompt(model, "answer", asked), "reply", ["answer", "other"]) == "answer"


async def is_greeting(model: Model, message: str) -> bool:
    if len(words(message)) > _GREETING_WORDS:
        return False
    prompt = short_prompt(model, "greeting", lambda tokens: render("greeting", "user", clip(message, tokens)))
    return await ask_option(model, prompt, "message", ["greeting", "content"]) == "greeting"
