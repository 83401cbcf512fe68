"""Validates a whole task's document, and reports all of its errors at once."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from errandry.formats.diagnostics import Diagnostic, Place, storage_diagnostics, validation_diagnostics
from errandry.formats.json_limits import count_values
from errandry.tasks.checks import find_diagnostics, find_tree_diagnostics
from errandry.tasks.documents.document import MAX_VALUES
from errandry.tasks.documents.strictness import coercion_diagnostics
from errandry.tasks.model import Task, canonical
from errandry.tasks.typed import CHECKING

MAX_TASK_BYTES = 1_000_000

_PLACEHOLDERS = {"name_for_system": "-", "definition_for_system": "-", "final_instruction": "-"}


def validate(
    document: Any, numerals: Mapping[Place, str], kind: type[Task] = Task
) -> tuple[Task | None, list[Diagnostic]]:
    """The task, or else its errors. `numerals` is `Document.numerals`."""
    if not isinstance(document, dict):
        return None, [Diagnostic((), "A task is one object with named fields, such as name_for_system. Write it so.")]
    if diagnostics := _limit_diagnostics(document):
        return None, diagnostics
    broken: set[str | int] = set()
    try:
        task = kind.model_validate(document, context=CHECKING)
    except ValidationError as error:
        # The valid fields still go through the other checks, so that one run reports every error.
        diagnostics = validation_diagnostics(error, document)
        broken = {diagnostic.place[0] for diagnostic in diagnostics if diagnostic.place}
        valid = {key: value for key, value in document.items() if key not in broken and value is not None}
        if broken & {"type", "task_type"}:
            valid.pop("steps", None)
        try:
            task = kind.model_validate(_PLACEHOLDERS | valid)
        except ValidationError:
            return None, diagnostics
    diagnostics += find_diagnostics(task)
    diagnostics += coercion_diagnostics(task, task.document, numerals)
    # Without the form, its inputs would be reported as unknown variables. A base may leave the form to its tasks.
    if "task_displayed_data" not in broken and not task.is_base:
        diagnostics += find_tree_diagnostics(task)
    return None if diagnostics else task, diagnostics


def _limit_diagnostics(document: dict[str, Any]) -> list[Diagnostic]:
    """Runs before validation, and counts the values first, so that a huge document is rejected quickly."""
    if count_values(document, MAX_VALUES) > MAX_VALUES:
        return [Diagnostic((), f"The task holds more than {MAX_VALUES:,} values. Shorten it.")]
    if diagnostics := storage_diagnostics(document):
        return diagnostics
    try:
        size = len(canonical(document))
    except TypeError as error:
        return [Diagnostic((), f"A task holds JSON values only. {error}.")]
    return [Diagnostic((), f"The task is over {MAX_TASK_BYTES:,} bytes. Shorten it.")] if size > MAX_TASK_BYTES else []
