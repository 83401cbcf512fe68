"""How far to trim a prompt that the server found too long."""

from collections.abc import Sequence

from errandry.conversation.calls import PromptMessage
from errandry.conversation.history import OMITTED
from errandry.conversation.tokens import IMAGE_TOKENS, count_tokens
from errandry.replies.tags.vocabulary import DRAFT

_FRAME_TOKENS = 112


def trimmed_size(messages: Sequence[PromptMessage], room: int) -> int:
    """Returns a token budget for the prompt's required parts plus half of the rest, at most `room`.

    Halving the whole budget would change nothing in a short prompt, and leave no room for a long system prompt.
    """
    last_user = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    draft = next((message for message in reversed(messages) if f"<{DRAFT}>" in message.content), None)
    needed, spare, begun = _FRAME_TOKENS + count_tokens(OMITTED), 0, False
    for index, message in enumerate(messages):
        begun = begun or message.role == "user"
        size = count_tokens(message.content)
        needed += IMAGE_TOKENS * len(message.images)
        if index > last_user and message.role == "tool":
            needed += 2 * _FRAME_TOKENS  # The latest results are clipped, never dropped.
            spare += size
        elif index >= last_user or not begun or message is draft:
            needed += size
        else:
            spare += size
    return min(needed + spare // 2, room)
