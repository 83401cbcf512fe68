"""What a row means: the user, the form's inputs and the first message of its conversation."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

from errandry.resources import FormField, TaskSummary
from errandry.situation import User
from errandry_services.batch.results import as_text
from errandry_services.batch.rows import Row, plain_name

TEXT_COLUMNS = ("text", "message")
USER_COLUMNS = {f"user_{field.name}": field.name for field in fields(User)}


@dataclass(frozen=True, slots=True)
class Opening:
    """`key` depends on what the row says, not on where it stands, so rows may be added or sorted between runs."""

    row: Row
    key: str
    user: dict[str, str]
    inputs: dict[str, Any]
    text: str

    @property
    def fault(self) -> str | None:
        return self.row.fault or (None if self.text or self.inputs else "The row has no text and no inputs.")


def known_columns(task: TaskSummary) -> set[str]:
    return {*TEXT_COLUMNS, *USER_COLUMNS, *(plain_name(field.name) for field in task.form)}


def openings(task: TaskSummary, rows: Iterable[Row]) -> Iterator[Opening]:
    form = {plain_name(field.name): field for field in task.form}
    seen: Counter[str] = Counter()
    for row in rows:
        user, inputs, texts, facts = {}, {}, [], []
        for column, value in row.cells.items():
            name = plain_name(column)
            if value is None or value == "":
                continue
            if name in form:
                inputs[form[name].name] = _input(form[name], value)
            elif name in USER_COLUMNS:
                user[USER_COLUMNS[name]] = as_text(value)
            elif name in TEXT_COLUMNS:
                texts.append(as_text(value))
            else:
                facts.append(f"{column}: {as_text(value)}")
        content = json.dumps([task.name, user, inputs, sorted(texts + facts)], sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()[:24]
        seen[digest] += 1
        yield Opening(row, f"{digest}-{seen[digest]}", user, inputs, "\n".join(texts + facts))


def _input(field: FormField, value: Any) -> Any:
    """A cell holds only text, so it lists images with spaces between them, and may name a choice by its label."""
    if not isinstance(value, str):
        return value
    if field.type == "multiple_images":
        return value.split()
    choices = {getattr(option, by).casefold(): option.value for by in ("label", "value") for option in field.options}
    return value if value in choices.values() else choices.get(value.casefold(), value)
