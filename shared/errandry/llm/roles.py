"""A conversation, recast for what a model's template can take, and written in OpenAI's form."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import orjson

from errandry.calls import Message, ToolCall
from errandry.settings.models import Roles


def by_turns(messages: Sequence[Message], roles: Roles) -> Sequence[Message]:
    """One system message at most, the user first, and no role twice in a row. Calls become words; nothing is lost."""
    opening: list[str] = []
    turns: list[Message] = []
    for message in messages:
        if not turns and message.role == "system":
            opening.append(message.content)
        elif not turns and message.role == "assistant":
            opening.append(f"You began the conversation by saying:\n{spoken(message).content}")
        elif message.role == "assistant" or (message.role == "tool" and roles == "all" and turns):
            _append(turns, spoken(message))
        else:
            _append(turns, replace(spoken(message), role="user"))
    system = "\n\n".join(opening)
    if turns and not system:
        return turns
    if not turns:
        return [Message("user", system)]  # Many templates print the system message only within the first user's.
    if roles == "no_system":
        return [replace(turns[0], content=f"{system}\n\n{turns[0].content}"), *turns[1:]]
    return [Message("system", system), *turns]


def spoken(message: Message) -> Message:
    """The message with its tool call put into words, so that a result cannot pass for someone's speech."""
    call, content = message.call, message.content
    if message.role == "tool":
        content = f"[Result of the tool{f' {call.name}' if call else ''}]\n{content}\n[End of the result]"
    elif call is None:
        return message
    elif call.name not in content:
        content = f"{content}\n[Proposed the tool {call.name} with {_arguments(call)}]".lstrip()
    return replace(message, content=content, call=None)


def chat_messages(messages: Sequence[Message], clean: Callable[[str], str]) -> list[dict[str, Any]]:
    """OpenAI takes a call only with its result straight after it. Half of such a pair goes as text."""
    written: list[dict[str, Any]] = []
    paired = False
    for index, message in enumerate(messages):
        call, content = message.call, clean(message.content)
        if call and paired:
            written.append({"role": "tool", "tool_call_id": _call_id(call), "content": content})
            paired = False
        elif call and message.role == "assistant" and _answers(messages[index + 1 : index + 2], call):
            function = {"name": re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64], "arguments": clean(_arguments(call))}
            calls = [{"id": _call_id(call), "type": "function", "function": function}]
            written.append({"role": "assistant", "content": content or None, "tool_calls": calls})
            paired = True
        elif call or message.role == "tool":
            role = "user" if message.role == "tool" else message.role
            written.append({"role": role, "content": clean(spoken(message).content)})
        elif message.images:
            parts: list[Any] = [{"type": "text", "text": content}] if content else []
            parts += [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
            written.append({"role": message.role, "content": parts})
        else:
            written.append({"role": message.role, "content": content})
    return written


def _append(turns: list[Message], message: Message) -> None:
    if turns and turns[-1].role == message.role:
        last = turns.pop()
        content = "\n\n".join(filter(None, (last.content, message.content)))
        message = Message(last.role, content, images=(*last.images, *message.images))
    turns.append(message)


def _answers(following: Sequence[Message], call: ToolCall) -> bool:
    return any(message.role == "tool" and message.call and message.call.id == call.id for message in following)


def _call_id(call: ToolCall) -> str:
    """Nine letters and digits: Mistral's templates take nothing else, and everyone else takes that."""
    return hashlib.sha256(call.id.encode()).hexdigest()[:9]


def _arguments(call: ToolCall) -> str:
    return orjson.dumps(call.arguments, default=dict).decode()
