"""A task as a user interface needs it, in one language."""

from typing import Any

from errandry.tasks.actions import task_actions
from errandry.tasks.model import Task, as_words
from errandry.tasks.parts import INPUT_TYPES, FormField, translated


def describe(task: Task, language: str | None = None) -> dict[str, Any]:
    shown = task.display(language)
    return {
        "name": task.name_for_system,
        "version": task.version,
        "title": task.title(language),
        "description": shown.definition_for_user or task.definition_for_system,
        "icon": task.icon,
        "greeting": task.greeting,
        "form": [_field(field) for field in shown.json_input if field.type in INPUT_TYPES],
        "actions": [
            {
                "name": name,
                "label": translated(action.label or as_words(name), language),
                "arguments": action.arguments,
                "task": action.task,
                "needs_draft": action.needs_draft,
            }
            for name, action in task_actions(task).items()
        ],
        "tools": list(task.tool_names),
        "tasks": list(task.tasks),
        "languages": [entry.language_code for entry in task.task_displayed_data],
        "is_base": task.is_base,
        "in_folder": None,
    }


def _field(field: FormField) -> dict[str, Any]:
    return {
        "name": field.input_name,
        "type": field.type,
        "label": field.description_for_user or as_words(field.input_name),
        "placeholder": field.placeholder,
        "options": [
            {"value": item.value, "label": item.displayed_text or item.value} for item in field.possible_values
        ],
        "required": field.required,
    }
