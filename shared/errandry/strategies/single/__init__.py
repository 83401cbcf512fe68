"""One prompt and one call: the model decides what to do next, and writes the tags itself."""

from collections.abc import Sequence
from dataclasses import replace

from errandry.conversation.calls import Model, NativeTool, Request, UnusableReply
from errandry.conversation.context import Ending, Output, TurnContext
from errandry.conversation.given_facts import given_facts
from errandry.conversation.inbox import Inbox, unanswered
from errandry.formats.diagnostics import quoted
from errandry.formats.text import storable
from errandry.replies.grammar import reply_grammar
from errandry.replies.tags import ParsedReply, parse
from errandry.replies.tags import vocabulary as tag
from errandry.replies.tags.writing import TagWriter
from errandry.replies.validation import ValidReply, validate_reply
from errandry.strategies.reading.checks import Reading, checked_facts, written
from errandry.strategies.reading.language import user_language
from errandry.strategies.single.held import HeldReply
from errandry.strategies.single.native_calls import WaitingCalls, propose_first, propose_next, state_with, still_wanted
from errandry.strategies.single.prompt import task_prompt
from errandry.strategies.single.unfit import Unfit, claimed_facts, unfit_arguments, unfit_facts
from errandry.strategies.voice import Voice


async def answer(context: TurnContext, model: Model, output: Output) -> Ending:
    context = replace(context, facts={**context.facts, **given_facts(unanswered(context.history))})
    waiting = WaitingCalls.of(context.state)
    if propose_next(context, waiting, output.write):
        return Ending(state=state_with(context, waiting.calls[1:]))
    typed, language = context.task.is_typed, user_language(context)
    tools = [NativeTool(tool.name, tool.description, tool.parameters) for tool in context.tools]
    offered = tools if model.native_tools else []
    # News comes between two calls of one reply without ending them.
    kept = waiting.calls if still_wanted(context, waiting) and Inbox.of(context).open_calls else []
    messages = task_prompt(context, model.prompt_tokens, offered, () if kept else waiting.calls)
    # The grammar has no place for a native call.
    grammar = reply_grammar(context, language) if model.takes_grammar and not offered else None

    def may_show(start: ParsedReply) -> bool:
        # No attempt follows a repair, so one that may have to give way to a question is read to its end first.
        return not (typed or tools) if context.repair else not unfit_facts(context, start, language)

    held = HeldReply(output.write, _language_tag(context, language), typed, may_show)
    completion = await model(Request(messages, grammar=grammar, tools=tools), held.write)
    unusable = None
    try:
        proposal, later = propose_first(context, completion) if completion.calls else ("", [])
        raw = storable(completion.text + proposal)
    except UnusableReply as error:
        unusable, raw = error, storable(error.reply)

    reply = parse(raw, typed=typed)
    facts = checked_facts(context, claimed_facts(context, reply)) if typed else None
    if unfit := _unfit(context, raw, reply, language) if completion.finish == "stop" else []:
        if held.is_shown or not (context.repair or all(each.is_users for each in unfit)):
            raise UnusableReply("unusable_reply", _problem(unfit[0]), raw)
        await _ask(model, TagWriter(output.write), unfit, language or reply.language)
        return Ending(state=state_with(context, []), facts=facts)
    if unusable:
        raise unusable
    held.release()
    output.write(proposal)
    return Ending(completion.finish, state_with(context, later or kept), facts)


def _language_tag(context: TurnContext, language: str | None) -> str:
    """The model is not asked for a language that is known, so the reply is given one if it is news."""
    parts: list[str] = []
    if language and language != (context.language or context.user.language):
        TagWriter(parts.append).language(language)
    return "".join(parts)


def _unfit(context: TurnContext, raw: str, reply: ParsedReply, language: str | None) -> list[Unfit]:
    """A tool's arguments count only after their repair, which mends the model's own slips."""
    if (unfit := unfit_facts(context, reply, language)) or not context.repair:
        return unfit
    validation = validate_reply(raw, "stop", context.tools, context.draft is not None, context.task)
    first = parse(context.repair.reply, typed=context.task.is_typed)
    if reply.draft or reply.tool:
        # Asked to repair a fact, a model may leave it out and go ahead.
        claimed = claimed_facts(context, reply)
        unfit = [each for each in unfit_facts(context, first, language) if claimed.get(each.fact.name) is None]
    dropped = [each for each in unfit if each.is_users]
    return dropped or unfit_arguments(context, first, reply, isinstance(validation, ValidReply), language)


def _problem(unfit: Unfit) -> str:
    return (
        f"In <{tag.FACTS}>, {quoted(written(unfit.value))} does not fit {unfit.fact.name}. It must be written in that "
        "fact's type, or be null if the user has not given it. If the user's value cannot fit, the reply must ask them."
    )


async def _ask(model: Model, writer: TagWriter, unfit: Sequence[Unfit], language: str | None) -> None:
    readings = {each.fact.name: Reading(each.value, "unfit") for each in unfit}
    question = await Voice(model, language).ask([each.fact for each in unfit], readings)
    if language:
        writer.language(language)
    if missing := {each.fact.tag: True for each in unfit if each.fact.tag}:
        writer.flags(missing)
    with writer.question() as write:
        write(question)
