"""A reply that is written with excerpts: the notices come first, and the sources last."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import Model
from errandry.conversation.context import Ending, Output, TurnContext
from errandry.conversation.inbox import Inbox
from errandry.replies.tags import parse
from errandry.replies.tags.writing import TagWriter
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
    if told := await notices(context, model):
        with TagWriter(output.write).message() as write:
            write(f"{told}\n\n")
        if not (inbox.said or inbox.news or inbox.outcomes):
            return Ending()
    ending = await strategy(copied := _Copied(output))
    if ending.sources is not None or not context.task.knowledge:
        return ending
    reply = parse("".join(copied.pieces), typed=context.task.is_typed)
    if not reply.draft and (reply.question or reply.tool):
        return ending
    question = "\n".join(entry.text for entry in inbox.said)
    return replace(ending, sources=cited(context.excerpts, question, reply.draft or reply.message))
