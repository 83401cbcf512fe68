"""A draft's data, for a strategy that writes its tags in code."""

from collections.abc import Mapping
from typing import Any

from errandry.conversation.calls import Model, PromptMessage, Request, UnusableReply, require_complete_text
from errandry.conversation.clock import prompt_time
from errandry.conversation.context import TurnContext
from errandry.conversation.tokens import clip
from errandry.formats import jsontext
from errandry.replies.literals import braced, read_object
from errandry.replies.validation import fit
from errandry.strategies.reading.asking import fitted
from errandry.strategies.templating import render


async def draft_data(context: TurnContext, model: Model, text: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    """What the model makes of the draft `text` for the task's `output_schema`. It is validated with the reply."""
    schema = context.task.output_schema or {}
    today = f"{prompt_time(context):%A %Y-%m-%d}"
    problem = context.repair.problem if context.repair else None
    system = PromptMessage("system", render("data", "system", jsontext.spaced(schema)))

    def messages(tokens: int) -> list[PromptMessage]:
        known = {name: clip(jsontext.spaced(value), tokens) for name, value in facts.items()}
        return [system, PromptMessage("user", render("data", "user", today, known, clip(text, tokens), problem))]

    reply = await model(Request(fitted(messages, model.prompt_tokens), temperature=0, schema=schema))
    if reply.finish != "stop":
        require_complete_text(reply, "the draft's data")
    try:
        return fit(schema, read_object(braced(reply.text)))[0]
    except ValueError:
        detail = "The draft's data is not valid: it must be one JSON object that fits the task's output_schema."
        raise UnusableReply("invalid_data", detail, reply.text) from None
