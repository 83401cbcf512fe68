"""One prompt and one call: the model decides what to do next, and writes the tags itself."""

from errandry.conversation.calls import Model, NativeTool, Request
from errandry.conversation.context import Ending, Output, TurnContext
from errandry.errors import ErrandryError
from errandry.replies.grammar import reply_grammar
from errandry.replies.tags import ParsedReply, parse
from errandry.strategies.numbers import numbers_in
from errandry.strategies.single.native_calls import WaitingCalls, propose_first, propose_next, state_with
from errandry.strategies.single.prompt import task_prompt
from errandry.strategies.values import is_number, leaves


async def answer(context: TurnContext, model: Model, output: Output) -> Ending:
    waiting = WaitingCalls.of(context.state)
    if propose_next(context, waiting, output.write):
        return Ending(state=state_with(context, waiting.calls[1:]))
    tools = [NativeTool(tool.name, tool.description, tool.parameters) for tool in context.tools]
    offered = tools if model.native_tools else []
    messages = task_prompt(context, model.prompt_tokens, offered, waiting.calls)
    # The grammar has no place for a native call.
    grammar = reply_grammar(context) if model.takes_grammar and not offered else None
    completion = await model(Request(messages, grammar=grammar, tools=tools), output.write)
    proposal, later = propose_first(context, completion) if completion.calls else ("", [])
    if context.repair:
        _refuse_substitute(context, parse(context.repair.reply), parse(completion.text + proposal))
    output.write(proposal)
    return Ending(completion.finish, state_with(context, later))


def _refuse_substitute(context: TurnContext, first: ParsedReply, repaired: ParsedReply) -> None:
    """Told that a tool refuses the user's number, a model may propose one that fits instead of asking them."""
    said = numbers_in("\n".join(entry.text for entry in context.history if entry.role == "user"))
    before = dict(leaves(first.arguments or {}))
    for place, value in leaves(repaired.arguments or {}):
        if is_number(old := before.get(place)) and is_number(value) and old in said and value not in said:
            detail = (
                f"The model replaced the user's {old} with {value} to fit the tool. Ask the user for another value."
            )
            raise ErrandryError("invalid_arguments", detail)
