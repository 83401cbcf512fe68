"""Short calls that are answered in JSON. A server may ignore the schema, so no answer is trusted to follow it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from errandry.conversation.calls import Model, PromptMessage, Request, require_complete_text
from errandry.conversation.tokens import count_tokens
from errandry.replies.literals import braced, read_object
from errandry.strategies.templating import opening

_MESSAGE_TOKENS = 8
"""What a chat template puts around a message."""
_FEWEST_TOKENS = 16


def size(messages: Sequence[PromptMessage]) -> int:
    return sum(count_tokens(message.content) + _MESSAGE_TOKENS for message in messages)


def fitted(build: Callable[[int], list[PromptMessage]], room: int) -> list[PromptMessage]:
    """The longest prompt that fits `room`, or the shortest. `build` clips each text to the tokens that it is given."""
    tokens = room
    while size(prompt := build(tokens)) > room and tokens > _FEWEST_TOKENS:
        tokens = tokens * 3 // 4
    return prompt


def short_prompt(model: Model, template: str, question: Callable[[int], str]) -> list[PromptMessage]:
    """A template's opening and one question. Examples are dropped while they take more than half of the room."""
    start = opening(template)
    while len(start) > 1 and size(start) * 2 > model.prompt_tokens:
        del start[-2:]
    return fitted(lambda tokens: [*start, PromptMessage("user", question(tokens))], model.prompt_tokens)


def object_schema(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


async def ask_json(
    model: Model, messages: Sequence[PromptMessage], properties: Mapping[str, Any], max_tokens: int
) -> dict[str, Any]:
    """The model's object, with numbers as `Numeral`s. It is empty if the answer holds none."""
    schema = object_schema(properties)
    reply = await model(Request(messages, max_tokens, temperature=0, schema=schema))
    if reply.finish == "length":  # The model reasons first, or a value is long.
        reply = await model(Request(messages, temperature=0, schema=schema))
    if "{" not in reply.text and reply.finish != "stop":
        require_complete_text(reply, "its reading of the message")
    with suppress(ValueError):
        return read_object(braced(reply.text))
    with suppress(ValueError):  # It was cut short, so only the values that are whole count.
        found = from_json(reply.text[max(reply.text.find("{"), 0) :], allow_partial=True)
        return {name: value for name, value in found.items() if type(value) is str} if type(found) is dict else {}
    return {}


async def ask_option(model: Model, messages: Sequence[PromptMessage], key: str, options: Sequence[str]) -> str | None:
    answer = (await ask_json(model, messages, {key: {"type": "string", "enum": list(options)}}, 64)).get(key)
    return next((option for option in options if option.casefold() == str(answer).strip().casefold()), None)
