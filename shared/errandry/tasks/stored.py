"""Tasks as the store's rows hold them."""

from collections.abc import Iterable

from errandry.formats import budgets, jsontext
from errandry.formats.jsontext import Json
from errandry.tasks.inheritance import Resolved
from errandry.tasks.model import Base, Task


@budgets.budgeted
def stored_task(row: Json) -> Task:
    """Of the task's checks, only its patterns and its schema are compiled again."""
    budgets.expect_walk(row["document"])
    return (Base if row.get("is_base") else Task).model_validate(row["document"])


def task_rows(tasks: Iterable[Resolved]) -> str:
    """Returns JSON text, so that an event loop which gets it from a child process has only one string to copy."""
    return jsontext.dumps(list(map(task_row, tasks))).decode()


def task_row(resolved: Resolved) -> Json:
    source = resolved.source
    return version_row(resolved.task) | {
        "name": resolved.task.name_for_system,
        "is_base": resolved.task.is_base,
        "extends": source.extends,
        "source": {"name_for_system": source.name} | source.value if source.extends else None,
        "text": source.text,
    }


def version_row(task: Task) -> Json:
    return {
        "version": task.version,
        "document": task.document,
        "tool_names": task.tool_names,
        "task_names": task.tasks or None,
        "history_exchanges": task.max_history_entries,
        "model": task.model,
        "summarize": task.summarize,
    }
