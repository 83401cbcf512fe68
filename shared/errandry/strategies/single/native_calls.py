"""Turns a model's native tool calls into tagged ones, one for each turn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from errandry.conversation.calls import Completion, NativeCall, UnusableReply
from errandry.conversation.context import TurnContext
from errandry.conversation.inbox import Inbox, is_late
from errandry.formats import jsontext
from errandry.replies.tags import parse
from errandry.replies.tags import vocabulary as tag
from errandry.replies.tags.writing import TagWriter, Write, escape
from errandry.replies.validation import InvalidReply, validate_call, validate_reply
from errandry.strategies import phrases
from errandry.strategies.reading.language import user_language
from errandry.tasks.parts import translated

STATE_KEY = "waiting_calls"


class WaitingCalls(BaseModel):
    """The calls of one reply that have not been proposed yet. They are kept in the conversation's state."""

    exchange: int = 0
    calls: list[NativeCall] = []

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> "WaitingCalls":
        return cls.model_validate(state.get(STATE_KEY, {}))


def state_with(context: TurnContext, calls: Sequence[NativeCall]) -> dict[str, Any] | None:
    """The state in which `calls` wait, or None if that changes nothing."""
    others = {key: value for key, value in context.state.items() if key != STATE_KEY}
    if not calls:
        return others if STATE_KEY in context.state else None
    return others | {STATE_KEY: WaitingCalls(exchange=context.history[-1].exchange, calls=list(calls)).model_dump()}


def still_wanted(context: TurnContext, waiting: WaitingCalls) -> bool:
    """Whether calls wait, and neither the user nor a colleague has written since."""
    since = (entry for entry in context.history if entry.exchange > waiting.exchange)
    return bool(waiting.calls) and not any(entry.role in ("user", "agent") for entry in since)


def propose_next(context: TurnContext, waiting: WaitingCalls, write: Write) -> bool:
    """Proposes the first waiting call, unless there is something to tell, or the call can no longer be made."""
    if context.repair or not still_wanted(context, waiting):
        return False
    inbox = Inbox.of(context)
    if inbox.news or any(is_late(result, context.history) for result in inbox.outcomes):
        return False
    call = waiting.calls[0]
    if isinstance(validate_call(call.name, call.arguments, context.tools), InvalidReply):
        return False
    write(_proposal(context, call, ""))
    return True


def propose_first(context: TurnContext, completion: Completion) -> tuple[str, list[NativeCall]]:
    """Returns the tags that add the first call to the completion's text, and the other calls.

    If any of them is not valid, none is proposed, and the model is shown them all for its repair.
    """
    text = parse(completion.text, typed=context.task.is_typed)
    tagged = [NativeCall(text.tool, text.raw_arguments)] if text.tool in {tool.name for tool in context.tools} else []
    shown = completion.text + "".join(map(_as_written, completion.calls))
    first, *others = _distinct(_validated(context, call, shown) for call in (*tagged, *completion.calls))
    addition = "" if tagged else _proposal(context, first, completion.text)
    reply = validate_reply(completion.text + addition, "stop", context.tools, context.draft is not None, context.task)
    if isinstance(reply, InvalidReply):
        raise UnusableReply(reply.code, reply.detail, shown)
    if reply.tool != first.name:
        raise UnusableReply(
            "unusable_reply", "The reply leaves a quotation or a code fence open before its call.", shown
        )
    return addition, others


def _validated(context: TurnContext, call: NativeCall, reply: str) -> NativeCall:
    arguments = validate_call(call.name, call.arguments, context.tools)
    if isinstance(arguments, InvalidReply):
        raise UnusableReply(arguments.code, arguments.detail, reply)
    return NativeCall(call.name, jsontext.spaced(arguments))


def _distinct(calls: Iterable[NativeCall]) -> list[NativeCall]:
    """A model that repeats a call word for word does not mean it to run twice."""
    kept: dict[tuple[str, bytes], NativeCall] = {}
    for call in calls:
        kept.setdefault((call.name, jsontext.dumps(jsontext.loads(call.arguments), sort_keys=True)), call)
    return list(kept.values())


def _proposal(context: TurnContext, call: NativeCall, text: str) -> str:
    """The call in tags. Where the `text` before it tells the user nothing, a fixed sentence does."""
    before = parse(text, typed=context.task.is_typed)
    language = user_language(context) or before.language
    parts = ["\n"] if text else []
    writer = TagWriter(parts.append)
    spec = next(tool for tool in context.tools if tool.name == call.name)
    explanation = "" if before.message else translated(phrases.proposal(spec), language).format(tool=call.name)
    writer.tool(call.name, jsontext.loads(call.arguments), explanation)
    if explanation and spec.awaits_staff:
        with writer.message() as write:
            write(translated(phrases.AWAITING_STAFF, language))
    return "".join(parts)


def _as_written(call: NativeCall) -> str:
    return f"\n<{tag.TOOL}>{escape(call.name)}</{tag.TOOL}><{tag.ARGUMENTS}>{call.arguments}</{tag.ARGUMENTS}>"
