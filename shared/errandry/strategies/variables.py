"""The prompt template's variables. They are plain data, so a task's blocks can reach nothing else."""

from typing import Any

from errandry.conversation.clock import knows_zone, prompt_time
from errandry.conversation.context import TurnContext
from errandry.conversation.history import awaits_staff
from errandry.prompts.blocks import system_prompt
from errandry.tasks.forms import split_inputs

_CLOCK_STEP_MINUTES = 15


def variables(context: TurnContext, inputs: dict[str, Any], native_tools: bool = False) -> dict[str, Any]:
    """`inputs` are the form's text fields. An unknown value is "", never None."""
    task, user = context.task, context.user
    usage = {tool.tool_name: tool.usage_description for tool in task.tools}
    described = {field.input_name: field.description_for_system for field in task.form(context.language)}
    return {
        "persona": context.persona,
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
                "approver": "staff" if awaits_staff(tool) else "user",
            }
            for tool in context.tools
        ],
        "user": {"name": user.name or "", "company_knowledge": user.company_knowledge or ""},
        "inputs": [
            {"name": name, "description": described.get(name, ""), "value": value} for name, value in inputs.items()
        ],
        "has_staff_tools": any(map(awaits_staff, context.tools)),
        "native_tools": native_tools,
        "language": context.language or user.language or "",
        "editing": context.draft is not None,
        "transcribed": any(entry.transcribed for entry in context.history),
        "clock": _clock(context),
    }


def own_instructions(context: TurnContext) -> str:
    """What the task wrote in its `prompt_blocks`, for a strategy that does not use the whole template."""
    if not context.task.prompt_blocks:
        return ""
    values = variables(context, split_inputs(context.task, context.inputs)[0])
    return system_prompt(context.task.prompt_blocks, values, "additions.j2")


def _clock(context: TurnContext) -> dict[str, Any]:
    """The time comes before the history, so each change is a prefix cache miss. Only tools need the exact minute."""
    local = prompt_time(context)
    time = f"{local:%H:%M}"
    if not context.tools:
        first = local.minute - local.minute % _CLOCK_STEP_MINUTES
        time = f"between {local:%H}:{first:02} and {local:%H}:{first + _CLOCK_STEP_MINUTES - 1}"
    date = f"{local:%A} {local.day} {local:%B %Y} ({local:%Y-%m-%d})"
    return {"date": date, "time": time, "timezone": str(local.tzinfo), "is_local": knows_zone(context)}
