"""What the user is told beside the task, where code takes the branches: the backend's news, and a call's outcome."""

from collections.abc import Sequence
from dataclasses import replace

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.conversation.clock import prompt_day, sent_time
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.labels import Labelled, plain
from errandry.conversation.tokens import clip
from errandry.formats import jsontext
from errandry.formats.languages import name_of
from errandry.replies.tags import parse
from errandry.strategies import phrases
from errandry.strategies.background import excerpt
from errandry.strategies.reading.asking import fitted
from errandry.strategies.templating import examples, render
from errandry.strategies.variables import own_instructions
from errandry.strategies.voice import Voice

ENDINGS = {"failed": phrases.CALL_FAILED, "unknown": phrases.CALL_UNKNOWN}
_OUTCOMES = {"succeeded": phrases.CALL_DONE, **ENDINGS}
_NEWS_PER_CALL = 10


async def tell_news(context: TurnContext, model: Model, news: Sequence[Entry], language: str | None) -> str:
    """Passes `news` on, or does what it says. The model sees no tool's result but those in the summary."""
    earlier = [entry for entry in context.history if entry not in news]
    batches = (news[start : start + _NEWS_PER_CALL] for start in range(0, len(news), _NEWS_PER_CALL))
    return "\n\n".join([await _tell(context, model, batch, earlier, language) for batch in batches])


async def _tell(
    context: TurnContext, model: Model, news: Sequence[Entry], earlier: Sequence[Entry], language: str | None
) -> str:
    today, rules = prompt_day(context), own_instructions(context)

    def messages(tokens: int) -> list[PromptMessage]:
        talk = list(map(_line, excerpt(context, earlier, tokens // 2)))
        system = render("news", "system", context.persona, rules, today, context.user.name, talk)
        texts = [(sent_time(context, entry.created_at), clip(entry.text, tokens)) for entry in news]
        request = render("news", "user", texts, language and name_of(language))
        return [PromptMessage("system", system), *examples("news"), PromptMessage("user", request)]

    completion = await model(Request(fitted(messages, model.prompt_tokens)))
    reply = parse(require_complete_text(completion, "the news"))
    return require_complete_text(replace(completion, text=reply.draft or reply.message), "the news")


async def tell_outcome(context: TurnContext, voice: Voice, result: Entry, language: str | None) -> str:
    """A fixed sentence. What a tool or an approver answered is not for the user's eyes, so it is never quoted."""
    phrase = _OUTCOMES.get(result.status or "succeeded", phrases.CALL_NOT_APPROVED)
    return await voice.say(phrase, tool=shown_name(context, result.call.name if result.call else "", language))


def shown_name(context: TurnContext, tool: str, language: str | None) -> str:
    """The user is not told the name of a tool that staff may have to approve, so the task's title stands for it."""
    if any(spec.name == tool and not spec.awaits_staff for spec in context.tools):
        return tool
    return context.task.title(language)


def _line(message: PromptMessage) -> tuple[str, str, str]:
    """Who wrote it, when, and the text as a JSON string, in which nobody can begin another's line."""
    label, sent = (message.label, message.sent) if isinstance(message, Labelled) else ("", "")
    return label or message.role.capitalize(), sent, jsontext.spaced(plain(message.content))
