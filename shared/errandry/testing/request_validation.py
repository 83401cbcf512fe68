"""Validates a request as OpenAI's API does, so that a client's mistakes show up in its tests."""

import re
from typing import Any

_ROLES = ("system", "developer", "user", "assistant", "tool")
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def request_diagnostic(body: Any, chat: bool, max_stops: int | None = 4) -> str | None:
    if not isinstance(body, dict):
        return "The body must be a JSON object."
    if not isinstance(body.get("model"), str):
        return "'model' is required."
    if "stream_options" in body and not (body.get("stream") and isinstance(body["stream_options"], dict)):
        return "'stream_options' must be an object, and needs 'stream'."
    if max_stops and isinstance(body.get("stop"), list) and len(body["stop"]) > max_stops:
        return f"'stop' takes at most {max_stops} sequences."
    match body.get("response_format"):
        case None | {"type": "text" | "json_object"}:
            pass
        case {"type": "json_schema", "json_schema": {"name": str(name), "schema": dict()}} if _NAME.fullmatch(name):
            pass
        case _:
            return "'response_format' of type 'json_schema' needs a 'json_schema' with a 'name' and a 'schema'."
    if chat:
        return _messages_diagnostic(body.get("messages"))
    return None if isinstance(body.get("prompt"), str) and "messages" not in body else "Send 'prompt', as a string."


def _messages_diagnostic(messages: Any) -> str | None:
    if not isinstance(messages, list) or not messages:
        return "'messages' must be a list of at least one message."
    unanswered: list[str] = []
    for index, message in enumerate(messages):
        if diagnostic := _message_diagnostic(message):
            return f"messages[{index}]: {diagnostic}"
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return f"messages[{index}]: a 'tool' message must answer one of the preceding 'tool_calls'."
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        else:
            unanswered = [call["id"] for call in message.get("tool_calls") or ()]
    return f"The tool call {unanswered[0]!r} must be followed by a 'tool' message." if unanswered else None


def _message_diagnostic(message: Any) -> str | None:
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        return f"'role' must be one of {', '.join(_ROLES)}."
    role, content, calls = message["role"], message.get("content"), message.get("tool_calls")
    if calls is not None and not (role == "assistant" and isinstance(calls, list) and calls):
        return "'tool_calls' must be a list that is not empty, in an assistant message."
    if not all(map(_is_call, calls or ())):
        return "a tool call needs an 'id' of at most 40 characters, a plain function name and 'arguments' as a string."
    if isinstance(content, list) and content:
        return None if all(_is_part(part, role) for part in content) else f"a part is not valid for the role {role!r}."
    return None if isinstance(content, str) or (content is None and calls) else "'content' must be a string or parts."


def _is_call(call: Any) -> bool:
    match call:
        case {"id": str(call_id), "type": "function", "function": {"name": str(name), "arguments": str()}}:
            return 0 < len(call_id) <= 40 and bool(_NAME.fullmatch(name))
    return False


def _is_part(part: Any, role: str) -> bool:
    match part:
        case {"type": "text", "text": str()}:
            return True
        case {"type": "image_url", "image_url": {"url": str()}}:
            return role == "user"
    return False
