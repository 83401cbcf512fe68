"""The model calls of a walk."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from errandry.calls import Message, Model, Request
from errandry.schemas import argument_fault
from errandry.situation import ToolSpec
from errandry.strategies.tree import arguments
from errandry.strategies.tree.prompts import Prompts
from errandry.trees import choices
from errandry.trees.completions import whole_text


async def ask_text(
    model: Model, messages: Sequence[Message], subject: str, on_text: Callable[[str], None] | None = None
) -> str:
    return whole_text(await model(Request(messages), on_text), subject)


async def ask_choice(model: Model, messages: Sequence[Message], options: Sequence[str], subject: str) -> str:
    """One of `options`. A model that twice gives none has its own words returned, for an else edge to take."""
    *context, last = messages
    reminded = Message(last.role, f"{last.content}\n\n{choices.REMINDER}", images=last.images)
    for prompt in (last, reminded):
        completion = await model(Request([*context, prompt], temperature=0, schema=choices.choice_schema(options)))
        if choice := choices.read_choice(completion.text, options):
            return choice
    return whole_text(completion, subject)


async def ask_arguments(model: Model, prompts: Prompts, spec: ToolSpec, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that `given` lacks, or has in a form that the tool refuses."""
    schema = arguments.gaps(given, spec.parameters)
    if not schema["properties"]:
        return {}
    completion = await model(Request(prompts.arguments(spec, schema, given), temperature=0, schema=schema))
    written = arguments.written(completion.text, schema)
    return {} if argument_fault(schema, written) else written
