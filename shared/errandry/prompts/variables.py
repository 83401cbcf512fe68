"""What the template can read. All of it is plain data, so a task's blocks can reach nothing else."""

from datetime import datetime
from typing import Any

from errandry.situation import Situation

_CLOCK_STEP_MINUTES = 15

EXAMPLE: dict[str, Any] = {
    "persona": "You are an assistant.",
    "task": {
        "name": "note",
        "definition": "The user wants a note",
        "instruction": "Write it",
        "title_format": "The subject",
        "draft_format": "One paragraph",
        "facts": [{"name": "subject", "description": "What it is about", "tag": "subject"}],
        "tag_proper_nouns": True,
        "has_tools": True,
    },
    "tools": [{"name": "search", "description": "Searches", "usage": "For facts", "parameters": {}}],
    "user": {"name": "A name", "company_knowledge": "A company"},
    "inputs": [{"name": "subject", "description": "What it is about", "value": "A subject"}],
    "language": "en",
    "editing": False,
    "transcribed": True,
    "clock": {"date": "Monday 7 January 2030 (2030-01-07)", "time": "09:00", "timezone": "UTC"},
}
"""Blocks are tried on this when a task is checked."""


def variables(situation: Situation, inputs: dict[str, Any]) -> dict[str, Any]:
    """`inputs` are the form's text fields. What is not known is "", never None."""
    task, user = situation.task, situation.user
    usage = {tool.tool_name: tool.usage_description for tool in task.tools}
    described = {field.input_name: field.description_for_system for field in task.form(situation.language)}
    return {
        "persona": situation.persona,
        "task": {
            "name": task.name_for_system,
            "definition": task.definition_for_system,
            "instruction": task.final_instruction,
            "title_format": task.output_format_instruction_title,
            "draft_format": task.output_format_instruction_draft,
            "facts": [
                {"name": info.info_name, "description": info.description, "tag": info.tag}
                for info in task.infos_to_extract
            ],
            "tag_proper_nouns": task.tag_proper_nouns,
            "has_tools": bool(task.tools),
        },
        "tools": [
            {
                "name": tool.name,
                "description": tool.description,
                "usage": usage.get(tool.name, ""),
                "parameters": dict(tool.parameters),
            }
            for tool in situation.tools
        ],
        "user": {"name": user.name or "", "company_knowledge": user.company_knowledge or ""},
        "inputs": [
            {"name": name, "description": described.get(name, ""), "value": value} for name, value in inputs.items()
        ],
        "language": situation.language or user.language or "",
        "editing": situation.draft is not None,
        "transcribed": any(entry.transcribed for entry in situation.history),
        "clock": _clock(situation.local_now, exact=bool(situation.tools)),
    }


def _clock(local: datetime, exact: bool) -> dict[str, str]:
    """The clock precedes the history, so each tick costs a cache miss. Only a tool's arguments need the minute."""
    time = f"{local:%H:%M}"
    if not exact:
        first = local.minute - local.minute % _CLOCK_STEP_MINUTES
        time = f"between {local:%H}:{first:02} and {local:%H}:{first + _CLOCK_STEP_MINUTES - 1}"
    date = f"{local:%A} {local.day} {local:%B %Y} ({local:%Y-%m-%d})"
    return {"date": date, "time": time, "timezone": str(local.tzinfo)}
