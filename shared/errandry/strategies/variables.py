"""The prompt template's variables. They are plain data, so a task's blocks can reach nothing else."""

from typing import Any

from errandry.conversation.clock import knows_zone, prompt_time
from errandry.conversation.context import TurnContext
from errandry.conversation.inbox import may_find_language
from errandry.formats import jsontext
from errandry.formats.languages import name_of
from errandry.prompts.blocks import system_prompt
from errandry.strategies.reading.language import user_language
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.forms import split_inputs
from errandry.tasks.parts import translated

_CLOCK_STEP_MINUTES = 15
_TYPES = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date as YYYY-MM-DD",
    "time": "a time as HH:MM",
}
_LIMITS = {"enum": "one of", "minimum": "at least", "maximum": "at most", "pattern": "matching"}


def variables(context: TurnContext, inputs: dict[str, Any], native_tools: bool = False) -> dict[str, Any]:
    """`inputs` are the form's text fields. An unknown value is "", never None."""
    task, user, language = context.task, context.user, user_language(context)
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
            "facts": [_fact(fact, language) for fact in task_facts(task, context.tools)],
            "is_typed": task.is_typed,
            "output_schema": task.output_schema or {},
            "tag_proper_nouns": task.tag_proper_nouns,
            "has_tools": bool(task.tools),
        },
        "tools": [
            {
                "name": tool.name,
                "description": tool.description,
                "usage": usage.get(tool.name, ""),
                "parameters": dict(tool.parameters),
                "approver": "staff" if tool.awaits_staff else "user",
                "needs_consent": tool.needs_consent,
            }
            for tool in context.tools
        ],
        "user": {"name": user.name or "", "company_knowledge": user.company_knowledge or ""},
        "inputs": [
            {"name": name, "description": described.get(name, ""), "value": value} for name, value in inputs.items()
        ],
        "has_staff_tools": any(tool.awaits_staff for tool in context.tools),
        "has_user_tools": any(tool.awaits_user for tool in context.tools),
        "may_find_language": may_find_language(context),
        "native_tools": native_tools,
        "language": language or "",
        "language_name": name_of(language) if language else "",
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


def _fact(fact: Fact, language: str | None) -> dict[str, Any]:
    limits = [f"{words} {jsontext.spaced(fact.schema[key])}" for key, words in _LIMITS.items() if key in fact.schema]
    return {
        "name": fact.name,
        "description": fact.description,
        "tag": fact.tag,
        "type": fact.type,
        "rule": ", ".join(filter(None, [_TYPES.get(fact.type), *limits])),
        "required": fact.required,
        "question": translated(fact.question, language) if fact.question else "",
    }


def _clock(context: TurnContext) -> dict[str, Any]:
    """The time comes before the history, so each change is a prefix cache miss. Only tools need the exact minute."""
    local = prompt_time(context)
    time = f"{local:%H:%M}"
    if not context.tools:
        first = local.minute - local.minute % _CLOCK_STEP_MINUTES
        time = f"between {local:%H}:{first:02} and {local:%H}:{first + _CLOCK_STEP_MINUTES - 1}"
    date = f"{local:%A} {local.day} {local:%B %Y} ({local:%Y-%m-%d})"
    return {"date": date, "time": time, "timezone": str(local.tzinfo), "is_local": knows_zone(context)}
