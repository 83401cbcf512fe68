"""A chat as text to read."""

from collections.abc import Iterable, Mapping


def printout(messages: Iterable[Mapping[str, str]]) -> str:
    return "\n\n".join(f"{message['role'].upper()}: {message['content']}" for message in messages)
