"""The model calls of a walk."""

from collections.abc import Callable, Sequence
from typing import Any

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.conversation.context import ToolSpec
from errandry.formats.text import json_diagnostic
from errandry.replies.answers import stream_answer
from errandry.strategies.tree import choices
from errandry.strategies.tree.arguments import Arguments, written
from errandry.strategies.tree.prompts import Prompts


async def ask_text(
    model: Model, messages: Sequence[PromptMessage], subject: str, on_text: Callable[[str], None] | None = None
) -> str:
    request = Request(messages)
    return require_complete_text(await (stream_answer(model, request, on_text) if on_text else model(request)), subject)


async def ask_choice(model: Model, messages: Sequence[PromptMessage], options: Sequence[str], subject: str) -> str:
    """Returns one of `options`. If the model gives none in two tries, returns its raw text, for an else edge."""
    *earlier, last = messages
    reminded = PromptMessage(last.role, f"{last.content}\n\n{choices.REMINDER}", images=last.images)
    for prompt in (last, reminded):
        completion = await model(Request([*earlier, prompt], temperature=0, schema=choices.choice_schema(options)))
        if choice := choices.read_choice(completion.text, options):
            return choice
    return require_complete_text(completion, subject)


async def ask_arguments(model: Model, prompts: Prompts, spec: ToolSpec, arguments: Arguments) -> dict[str, Any]:
    """The model's value for each gap that it can fill."""
    schema = arguments.gap_schema()
    completion = await model(Request(prompts.arguments(spec, schema, arguments.given), temperature=0, schema=schema))
    found = {name: value for name, value in written(completion.text).items() if name in schema["properties"]}
    return {} if json_diagnostic(found) else found
