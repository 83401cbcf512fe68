"""Recorded replies, and what must hold for any reply however it is cut into chunks."""

import json
from collections.abc import Iterable
from typing import Any

from errandry.replies.tags import Delta, ParsedReply, TagParser
from tests.support.paths import DATA

# Joined at random, these reach every state of the parser far sooner than random characters would.
PIECES = [
    *(
        f"<{slash}{name}>"
        for slash in ("", "/")
        for name in (
            *("execution", "title", "draft", "Draft ", "think", "user_language", "missing_a", "missing_primary_info"),
            *("ask_user_primary_info", "assistant_message", "need_tool", "tool_to_use", "tool_arguments", "tool_usage"),
        )
    ),
    *("<", "</", ">", "<dra", "</exec", "<missing_", "<lt/>", "lt/>", "<b>", "`", "```", "```xml\n", "{", "}"),
    *("{if <missing_a> == yes}", "{if <missing_", "{endif}", "{else}", '"', "\\", '{"q": "a"}', "{}", "search"),
    *(" ", "\n", "\n\n\n", "\u2028", " " * 40, "yes", "no", "fr", "é", "word " * 17),
    *("````", "~~~", "~", "'", "[THINK]", "[/THINK]", "[", "<channel|>", "<|END_TEXT|>"),
    *("<clear_reasoning/>", "{if a}"),
]


def records(name: str) -> list[dict[str, Any]]:
    with (DATA / name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def cut(text: str, places: Iterable[int]) -> list[str]:
    edges = [0, *sorted(place % (len(text) + 1) for place in places), len(text)]
    return [text[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]


def streamed(chunks: Iterable[str], typed: bool = False) -> ParsedReply:
    """Parses chunk by chunk, and checks that the deltas which stand add up to the fields, which are trimmed."""
    parser = TagParser(typed=typed)
    deltas: list[Delta] = []
    for chunk in (*chunks, None):
        withdrawals = parser.withdrawals
        given = parser.close() if chunk is None else parser.feed(chunk)
        deltas = deltas + given if parser.withdrawals == withdrawals else given
    reply = parser.reply
    assert all(delta.text for delta in deltas)
    for field, text in (("message", reply.message), ("title", reply.title or ""), ("text", reply.draft or "")):
        assert "".join(delta.text for delta in deltas if delta.field == field) == text == text.strip()
    return reply
