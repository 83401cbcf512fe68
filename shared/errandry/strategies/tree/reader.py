"""The model for a turn's short calls, which read a message, translate a sentence or write a draft's data."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from errandry.conversation.calls import Completion, Model, Request
from errandry.conversation.context import Output, TurnContext
from errandry.formats.text import storable
from errandry.strategies.tree.walk import Answers


class Reader:
    """Stores each answer beside the last committed walk, so that another attempt at the turn repeats no call."""

    takes_grammar = native_tools = False

    def __init__(self, context: TurnContext, model: Model, output: Output) -> None:
        self._model, self._output, self._state = model, output, context.state
        stored = Answers.model_validate(context.state.get("answers", {}))
        self._answers = stored if stored.turn_id == context.turn_id else Answers(turn_id=context.turn_id)
        self.prompt_tokens = model.prompt_tokens

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        key, known = hashlib.sha256(ascii(request).encode()).hexdigest(), self._answers.by_request
        if key not in known:
            completion = await self._model(request)
            known[key] = (storable(completion.text), completion.finish)
            await self.commit(self._state, ())
        return Completion(*known[key])

    async def commit(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        self._state = state
        answers = {"answers": self._answers.model_dump(mode="json")} if self._answers.by_request else {}
        await self._output.checkpoint({**state, **answers}, events)
