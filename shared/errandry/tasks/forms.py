"""Checks a conversation's `inputs` against the task's form, and splits them into text and images."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import Diagnostic, did_you_mean, listing, quoted
from errandry.formats.json_limits import json_diagnostic
from errandry.tasks.model import Task
from errandry.tasks.parts import IMAGE_TYPES, INPUT_TYPES, FormField

MAX_INPUTS = 100
MAX_IMAGES = 10
MAX_TEXT_BYTES = 200_000

_IMAGE_URL = re.compile(r"data:image/[\w.+-]+;base64,[A-Za-z0-9+/]++={0,2}|(?i:https?)://[^\s/?#]\S{0,8000}", re.ASCII)


def check_inputs(task: Task, inputs: Mapping[str, Any] | None, language: str | None = None) -> dict[str, Any]:
    """Returns the inputs without the fields left blank. They may fit the form of any of the task's languages."""
    inputs = dict(inputs or {})
    if len(inputs) > MAX_INPUTS:
        raise _refusal(f"There are more than {MAX_INPUTS} inputs. Send fewer.")
    if diagnostic := json_diagnostic(inputs):
        raise _refusal(f"An input {diagnostic}. Remove it.")
    if task.input_types:
        inputs = {name: value for name, value in inputs.items() if not _blank(value)}
        forms = [task.form(language), *(shown.json_input for shown in task.task_displayed_data)]
        if inputs and not any(next(_diagnostics(form, inputs, []), None) is None for form in forms):
            nearest = max(filter(None, forms), key=lambda form: sum(field.input_name in inputs for field in form))
            raise _refusal(listing(_diagnostics(nearest, inputs, [field.input_name for field in nearest])))
    texts, images = split_inputs(task, inputs)
    if len(images) > MAX_IMAGES:
        raise _refusal(f"There are more than {MAX_IMAGES} images. Send fewer.")
    if len(jsontext.dumps(texts)) > MAX_TEXT_BYTES:
        raise _refusal(f"The inputs hold more than {MAX_TEXT_BYTES:,} bytes of text. Shorten them.")
    return inputs


def split_inputs(task: Task, inputs: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Splits checked inputs into text for the prompt and image URLs. No URL is fetched here."""
    texts: dict[str, Any] = {}
    images: list[str] = []
    for name, value in inputs.items():
        if task.input_types.get(name) in IMAGE_TYPES or (not task.input_types and _embedded_image(value)):
            images += value if isinstance(value, list) else [value]
        else:
            texts[name] = value
    return texts, images


def _refusal(detail: str) -> ErrandryError:
    return ErrandryError("invalid_inputs", detail)


def _blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _is_image(value: Any) -> bool:
    return isinstance(value, str) and _IMAGE_URL.fullmatch(value) is not None


def _embedded_image(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("data:image/") and _is_image(value)


def _diagnostics(
    form: Sequence[FormField], inputs: Mapping[str, Any], suggestions: Sequence[str]
) -> Iterator[Diagnostic]:
    fields = {field.input_name: field for field in form}
    for name, value in inputs.items():
        if name not in fields:
            fix = did_you_mean(name, suggestions) or f" Its fields are: {', '.join(fields)}."
            yield Diagnostic(("inputs", name), f"is not in the task's form.{fix}")
        elif diagnostic := _value_diagnostic(fields[name], value):
            yield Diagnostic(("inputs", name), diagnostic)
    for field in form:
        if field.required and field.type in INPUT_TYPES and field.input_name not in inputs:
            yield Diagnostic(("inputs", field.input_name), "is required. Fill it in, or send no inputs at all.")


def _value_diagnostic(field: FormField, value: Any) -> str | None:
    is_text = isinstance(value, str | int | float | Decimal) and not isinstance(value, bool)
    match field.type:
        case "text_area":
            return None if is_text else "must be text."
        case "drop_down_list":
            choices = [option.value for option in field.possible_values]
            return None if is_text and str(value) in choices else f"must be one of: {', '.join(map(quoted, choices))}."
        case "image":
            return None if _is_image(value) else "must be an http(s) URL, or a data:image/...;base64 URL."
        case "multiple_images":
            fits = isinstance(value, list) and all(map(_is_image, value))
            return None if fits else "must be a list of http(s) URLs or data:image/...;base64 URLs."
        case _:
            return f"has the type {quoted(field.type)}, which Errandry cannot serve. Send its content as a message."
