"""A conversation in the pieces that a chat window reads."""

from pydantic import Field

from errandry.resources.base import Resource
from errandry.resources.conversations import Message
from errandry.resources.turns import Turn


class Exchange(Resource):
    """A message, with the replies and calls that follow it."""

    number: int = Field(description="Its place in the conversation.")
    messages: list[Message] = Field(description="Oldest first.")
    turns: list[Turn] = Field(description="Oldest first. A turn that has not ended may yet move to a later exchange.")
    cursor: str | None = Field(description="If a turn is running, read events after this to see its attempt whole.")
