"""Facts that a program gives with a message, as exact values.

The message's text has a line for each, so that prompts, transcripts and summaries show them like anything else said.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from errandry.conversation.context import Entry
from errandry.formats import jsontext


def with_lines(text: str, facts: Mapping[str, Any]) -> str:
    lines = [f"{name}: {_on_one_line(value)}" for name, value in facts.items()]
    return "\n".join(filter(None, [text, *lines]))


def without_lines(message: Entry) -> Entry:
    """The message with only its own words, which may be none."""
    if not message.facts:  # Each turn asks this of its whole history, so it makes no needless copy.
        return message
    return replace(message, text="\n".join(message.text.split("\n")[: -len(message.facts)]))


def given_facts(messages: Iterable[Entry]) -> dict[str, Any]:
    return {name: value for message in messages for name, value in message.facts.items()}


def _on_one_line(value: Any) -> str:
    return value if isinstance(value, str) and "\n" not in value else jsontext.spaced(value)
