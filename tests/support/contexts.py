"""A small task and its turn context, for tests of prompts."""

from datetime import UTC, datetime
from typing import Any

from errandry.conversation.context import Entry, ToolSpec, TurnContext
from errandry.tasks.loading import parse_task

RESERVE = ToolSpec(
    "reserve",
    "Books a table",
    {
        "type": "object",
        "properties": {"seats": {"type": "integer"}, "area": {"enum": ["inside", "terrasse d'été"]}},
        "required": ["seats"],
    },
)
BOOK_TABLE = {
    "name_for_system": "book_table",
    "definition_for_system": "The user wants a restaurant table",
    "final_instruction": "Book it, then write a confirmation",
    "output_format_instruction_title": "RESTAURANT AND DATE",
    "output_format_instruction_draft": "A SHORT CONFIRMATION",
    "infos_to_extract": [
        {"info_name": "restaurant", "description": "Name of the restaurant"},
        {"info_name": "Day of visit", "description": "When to go"},
    ],
    "tools": [{"tool_name": "reserve", "usage_description": "Make the booking"}],
}
TYPED = {
    "infos_to_extract": [
        {"info_name": "seats", "description": "How many people", "type": "integer", "maximum": 8},
        {
            "info_name": "Day of visit",
            "description": "When to go",
            "type": "date",
            "question": {"en": "Which day?", "fr": "Quel jour ?"},
        },
        {"info_name": "area", "description": "Where to sit", "choices": ["inside", "terrace"], "required": False},
    ],
    "output_schema": {"type": "object", "properties": {"deposit": {"type": "number"}}, "required": ["deposit"]},
}


def context(task: dict[str, Any] | None = None, **fields: Any) -> TurnContext:
    """`task` holds the task's fields that differ from BOOK_TABLE, and `fields` those of the turn context."""
    defaults = {
        "history": [Entry("user", "A table, please")],
        "now": datetime(2030, 1, 7, 23, 20, tzinfo=UTC),
        "persona": "You are Maître.",
    }
    return TurnContext(parse_task(BOOK_TABLE | (task or {})), **defaults | fields)


class Pieces(list[str]):
    """The `Output` of a strategy that keeps no state."""

    write = list.append
