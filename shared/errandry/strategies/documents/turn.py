"""A reply that is written with excerpts: the notices come first, and the sources last."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import Model, UnusableReply
from errandry.conversation.context import Ending, Output, TurnContext
from errandry.conversation.inbox import Inbox
from errandry.replies.tags import parse
from errandry.replies.tags.writing import TagWriter, Write
from errandry.strategies.documents.notices import notices
from errandry.strategies.documents.sources import cited


class _Copied:
    def __init__(self, output: Output) -> None:
        self._output = output
        self.pieces: list[str] = []

    def write(self, text: str) -> None:
        self.pieces.append(text)
        self._output.write(text)

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        await self._output.checkpoint(state, events)


async def answer(
    context: TurnContext, model: Model, output: Output, strategy: Callable[[Output], Awaitable[Ending]]
) -> Ending:
    inbox = Inbox.of(context)
    opening: list[str] = []
    if told := await notices(context, model):
        _say(opening.append, f"{told}\n\n")
        output.write("".join(opening))
        if not (inbox.said or inbox.news or inbox.outcomes):
            return Ending()
    ending = await strategy(copied := _Copied(output))
    raw = "".join(copied.pieces)
    reply = parse(raw, typed=context.task.is_typed)
    if told and ending.finish == "stop" and not (reply.message or reply.draft or reply.tool):
        raise UnusableReply("empty_reply", "The reply is empty. It must answer the user's message.", raw)
    if told and reply.complete and told not in parse("".join([*opening, raw]), typed=context.task.is_typed).message:
        _say(output.write, f"\n\n{told}")  # The reply has taken all before it for reasoning.
    if ending.sources is not None or (not reply.draft and (reply.question or reply.tool)):
        return ending
    question = "\n".join(entry.text for entry in inbox.said)
    return replace(ending, sources=cited(context.excerpts, question, reply.draft or reply.message))


def _say(write: Write, text: str) -> None:
    with TagWriter(write).message() as write_message:
        write_message(text)
