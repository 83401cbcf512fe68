"""A conversation, adapted to the roles that a model's template supports, and written in OpenAI's form."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import PromptMessage, ToolCall
from errandry.formats import jsontext
from errandry.llm.native_calls import function_name
from errandry.settings.models import Roles


def alternate_roles(messages: Sequence[PromptMessage], roles: Roles) -> Sequence[PromptMessage]:
    """One system message at most, the user first, and no role twice in a row. Calls become text; nothing is lost."""
    opening: list[str] = []
    turns: list[PromptMessage] = []
    for message in messages:
        if not turns and message.role == "system":
            opening.append(message.content)
        elif not turns and message.role == "assistant":
            opening.append(f"You began the conversation by saying:\n{with_call_as_text(message).content}")
        elif message.role == "assistant" or (message.role == "tool" and roles == "all" and turns):
            _append(turns, with_call_as_text(message))
        else:
            _append(turns, replace(with_call_as_text(message), role="user"))
    system = "\n\n".join(opening)
    if turns and not system:
        return turns
    if not turns:
        return [PromptMessage("user", system)]  # Many templates print the system message only within the first user's.
    if roles == "no_system":
        return [replace(turns[0], content=f"{system}\n\n{turns[0].content}"), *turns[1:]]
    return [PromptMessage("system", system), *turns]


def with_call_as_text(message: PromptMessage) -> PromptMessage:
    """The message with its tool call as text. A result is labelled, so that it cannot pass for a user's words."""
    call, content = message.call, message.content
    if message.role == "tool":
        content = f"[Result of the tool{f' {call.name}' if call else ''}]\n{content}\n[End of the result]"
    elif call is None:
        return message
    elif call.name not in content:
        content = f"{content}\n[Proposed the tool {call.name} with {_arguments(call)}]".lstrip()
    return replace(message, content=content, call=None)


def chat_messages(messages: Sequence[PromptMessage], clean: Callable[[str], str]) -> list[dict[str, Any]]:
    """OpenAI takes a call only with its result straight after it. A call or a result on its own is sent as text."""
    written: list[dict[str, Any]] = []
    paired = False
    for index, message in enumerate(messages):
        call, content = message.call, clean(message.content)
        if call and paired:
            written.append({"role": "tool", "tool_call_id": _call_id(call), "content": content})
            paired = False
        elif call and message.role == "assistant" and _answers(messages[index + 1 : index + 2], call):
            function = {"name": function_name(call.name), "arguments": clean(_arguments(call))}
            calls = [{"id": _call_id(call), "type": "function", "function": function}]
            written.append({"role": "assistant", "content": content or None, "tool_calls": calls})
            paired = True
        elif call or message.role == "tool":
            role = "user" if message.role == "tool" else message.role
            written.append({"role": role, "content": clean(with_call_as_text(message).content)})
        elif message.images:
            parts: list[Any] = [{"type": "text", "text": content}] if content else []
            parts += [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
            written.append({"role": message.role, "content": parts})
        else:
            written.append({"role": message.role, "content": content})
    return written


def _append(turns: list[PromptMessage], message: PromptMessage) -> None:
    if turns and turns[-1].role == message.role:
        last = turns.pop()
        content = "\n\n".join(filter(None, (last.content, message.content)))
        message = PromptMessage(last.role, content, images=(*last.images, *message.images))
    turns.append(message)


def _answers(following: Sequence[PromptMessage], call: ToolCall) -> bool:
    return any(message.role == "tool" and message.call and message.call.id == call.id for message in following)


def _call_id(call: ToolCall) -> str:
    """Nine letters and digits: Mistral's templates take nothing else, and all other servers accept that too."""
    return hashlib.sha256(call.id.encode()).hexdigest()[:9]


def _arguments(call: ToolCall) -> str:
    return jsontext.dumps(call.arguments).decode()
