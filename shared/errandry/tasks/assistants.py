"""The rules for an assistant: a file whose `tasks` name other tasks."""

from collections.abc import Collection, Iterator

from errandry.formats.diagnostics import Diagnostic, did_you_mean, quoted
from errandry.tasks.model import Task

# The assistant's own turns are those that no task fits, and they only ever answer with a message.
_TASKS_ONLY = (
    "tree",
    "tools",
    "knowledge",
    "infos_to_extract",
    "output_schema",
    "output_format_instruction_title",
    "output_format_instruction_draft",
    "footer",
    "actions",
)


def assistant_diagnostics(task: Task) -> Iterator[Diagnostic]:
    """What is wrong with the file by itself."""
    if not task.tasks:
        return
    for index, name in enumerate(task.tasks):
        if name == task.name_for_system:
            yield Diagnostic(("tasks", index), f"{quoted(name)} is this assistant itself. Remove it from the list.")
        elif name in task.tasks[:index]:
            yield Diagnostic(("tasks", index), f"{quoted(name)} is listed twice. Remove one.")
    for field in _TASKS_ONLY:
        if getattr(task, field):
            yield Diagnostic((field,), "has no effect in a file with `tasks`. Move it to one of those tasks.")


def unserved_tasks(task: Task, known: Collection[str], assistants: Collection[str], fix: str) -> Iterator[Diagnostic]:
    """The names in `tasks` that are not `known`, or that are `assistants`. `fix` is for one like no known name."""
    for index, name in enumerate(task.tasks):
        if name not in known:
            others = [each for each in known if each != task.name_for_system]
            yield Diagnostic(("tasks", index), f"no task is named {quoted(name)}.{did_you_mean(name, others) or fix}")
        elif name in assistants:
            yield Diagnostic(("tasks", index), f"{quoted(name)} is an assistant too. List its tasks in its place.")
