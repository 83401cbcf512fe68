"""The model calls of a walk."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.formats.text import json_diagnostic
from errandry.replies.answers import stream_answer
from errandry.replies.literals import braced
from errandry.replies.tags.writing import Write
from errandry.strategies.reading.asking import object_schema
from errandry.strategies.tree import choices
from errandry.strategies.tree.arguments import Arguments
from errandry.strategies.tree.prompts import Prompts
from errandry.strategies.tree.untagging import Preview, Written, untagged


async def ask_text(
    model: Model, messages: Sequence[PromptMessage], subject: str, write: Write | None = None
) -> Written:
    request, preview = Request(messages), Preview(write) if write else None
    completion = await (stream_answer(model, request, preview.feed) if preview else model(request))
    written = untagged(require_complete_text(completion, subject))
    require_complete_text(replace(completion, text=written.text), subject)
    if preview:
        preview.finish(written.text)
    return written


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
