"""A task that only answers questions from its knowledge. The model quotes its evidence, and code finds the quote."""

from collections.abc import Sequence

from errandry.conversation.attachments import MARK
from errandry.conversation.calls import Model, PromptMessage
from errandry.conversation.context import Ending, Excerpt, TurnContext
from errandry.conversation.inbox import QUESTION_MARKS, Inbox
from errandry.conversation.labels import with_labels
from errandry.conversation.tokens import clip
from errandry.formats.languages import detect, name_of
from errandry.replies.tags.writing import TagWriter
from errandry.strategies import phrases
from errandry.strategies.excerpt_messages import documents
from errandry.strategies.reading.asking import ask_json, ask_option, fitted, short_prompt
from errandry.strategies.reading.intents import is_brief, is_greeting
from errandry.strategies.reading.quotes import find_quote
from errandry.strategies.templating import render
from errandry.strategies.variables import own_instructions
from errandry.strategies.voice import Voice

_ANSWER_TOKENS = 400
_EARLIER_TOKENS = 100
_EVIDENCE_CHARACTERS = 2000
_FIELDS = {"quote": {"type": "string"}, "is_enough": {"type": "boolean"}, "answer": {"type": "string"}}


def only_answers(context: TurnContext) -> bool:
    """Whether the user has asked something of a task that has knowledge, and nothing that leads to a draft."""
    task, inbox = context.task, Inbox.of(context)
    parts = (task.infos_to_extract, task.tools, task.output_format_instruction_draft, task.output_schema, task.footer)
    return not any(parts) and bool(inbox.said) and not (inbox.news or inbox.outcomes)


async def answer(context: TurnContext, model: Model, writer: TagWriter, language: str | None) -> Ending:
    said, voice = Inbox.of(context).said, Voice(model, language)
    question = "\n".join(entry.text for entry in said if entry.text != MARK).strip()
    used: list[Excerpt] = []
    if not question or (not question.endswith(QUESTION_MARKS) and await is_greeting(model, question)):
        text = await voice.say(phrases.ANY_QUESTION)
    else:
        earlier = [entry.text for entry in context.history if entry.role == "user" and entry not in said]
        before = earlier[-1] if earlier and is_brief(question) else ""
        text, used = await _from_excerpts(context, model, question, before, language)
    with writer.message() as write:
        write(text or await voice.say(phrases.NOT_IN_DOCUMENTS))
    return Ending(sources=[each.source for each in used if each.source])


async def _from_excerpts(
    context: TurnContext, model: Model, question: str, before: str, language: str | None
) -> tuple[str, list[Excerpt]]:
    if not any(each.text for each in context.excerpts):
        return "", []
    system = render("knowledge", "system", context.persona, context.task, own_instructions(context))

    def messages(tokens: int) -> list[PromptMessage]:
        texts = clip(before, _EARLIER_TOKENS), clip(question, tokens // 4)
        request = PromptMessage("user", render("knowledge", "user", *texts, language and name_of(language)))
        return with_labels([PromptMessage("system", system), *documents(context.excerpts, tokens), request])

    found = await ask_json(model, fitted(messages, model.prompt_tokens), _FIELDS, _ANSWER_TOKENS)
    quote, text = found.get("quote"), found.get("answer")
    if found.get("is_enough") is False or not (isinstance(quote, str) and isinstance(text, str)):
        return "", []
    evidence = _quoted(context.excerpts, quote.strip())
    if evidence and language:  # The passages draw a small model into their own language.
        text = await Voice(model, language).in_language(text)
    is_sound = evidence and text.strip() and await _is_supported(model, evidence, quote, text)
    return (text.strip(), [evidence]) if evidence and is_sound else ("", [])


def _quoted(excerpts: Sequence[Excerpt], quote: str) -> Excerpt | None:
    """Asked in another language, a model translates its quote. The best passage then stands for it."""
    texts = [each for each in excerpts if each.text and quote]
    found = [each for each in texts if quote in each.text] or [each for each in texts if find_quote(quote, [each.text])]
    is_translated = bool(texts) and detect(quote) not in (None, detect(texts[0].text))
    return next(iter(found), texts[0] if is_translated else None)


async def _is_supported(model: Model, evidence: Excerpt, quote: str, answer: str) -> bool:
    """A small model stretches a rule that is near the question to fit it, but sees that when it is asked."""
    start = max(evidence.text.find(quote) - _EVIDENCE_CHARACTERS // 2, 0) if evidence.source is None else 0
    text = " ".join(evidence.text[start : start + _EVIDENCE_CHARACTERS].split())
    prompt = short_prompt(
        model, "support", lambda tokens: render("support", "user", clip(text, tokens), " ".join(answer.split()))
    )
    return await ask_option(model, prompt, "claim", ["stated", "added"]) != "added"
