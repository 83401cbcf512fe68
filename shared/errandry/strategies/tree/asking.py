"""Asks the model for a choice node's answer, and for a tool node's missing arguments."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.formats.json_limits import json_diagnostic
from errandry.replies.literals import braced
from errandry.strategies.plain_text import untagged
from errandry.strategies.reading.asking import object_schema
from errandry.strategies.tree import choices
from errandry.strategies.tree.arguments import Arguments
from errandry.strategies.tree.prompts import Prompts


async def ask_choice(model: Model, messages: Sequence[PromptMessage], options: Sequence[str], subject: str) -> str:
    """Returns one of `options`. If the model gives none in two tries, returns its words, for an else edge."""
    *earlier, last = messages
    schema = object_schema({"answer": {"type": "string", "enum": list(options)}})
    for prompt in (last, replace(last, content=f"{last.content}\n\n{choices.REMINDER}")):
        completion = await model(Request([*earlier, prompt], temperature=0, schema=schema))
        completion = replace(completion, text=untagged(completion.text.strip()).text)
        if choice := choices.read_choice(completion.text, options):
            return choice
    return require_complete_text(completion, subject)


async def ask_arguments(model: Model, prompts: Prompts, spec: ToolSpec, arguments: Arguments) -> dict[str, Any]:
    """The model's value for each missing argument that it can write."""
    schema, found = arguments.missing_schema(), {}
    reply = await model(Request(prompts.arguments(spec, schema, arguments.given), temperature=0, schema=schema))
    with suppress(ValueError, RecursionError):
        written = jsontext.loads(braced(reply.text))
        found = {name: value for name, value in written.items() if name in schema["properties"]}
    return {} if json_diagnostic(found) else found
