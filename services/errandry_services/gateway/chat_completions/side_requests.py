"""What a chat app asks its model about a chat: a title, tags or suggestions. None is stored, or reaches a task."""

import re

from errandry.store import chats
from errandry.tasks.model import Task
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.chat_completions.history import History
from errandry_services.gateway.chat_completions.request import CompletionRequest

_SUBJECT = re.compile(r"\b(titles?|tags|suggest\w*|follow-ups?)\b", re.IGNORECASE)
_MOST_CHARS = 200_000


async def is_side_request(caller: Caller, chat: chats.Chat, body: CompletionRequest, history: History) -> bool:
    """Apps stream what a person asks. About a chat, they ask in one message that quotes it."""
    if body.stream or len(history.said) > 1:
        return False
    text = history.said[0].text[:_MOST_CHARS]
    if text.startswith("### Task:") and "<chat_history>" in text:  # Every such prompt of Open WebUI's.
        return True
    asks = _SUBJECT.search(text) or _SUBJECT.search(history.context)
    return bool(asks) and await chats.is_quoted(caller.gateway.db, caller.tenant, chat, text)


def side_reply(task: Task, body: CompletionRequest, history: History) -> str:
    """An app that gets an empty object uses its own title, and shows no tags or suggestions."""
    wants_json = body.data_schema is not None or "json" in f"{history.context} {history.said[-1].text}".lower()
    return "{}" if wants_json else task.title(None)
