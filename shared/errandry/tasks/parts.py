"""The parts of a task file. Each `description` is shown by editors, through the published JSON Schema."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from errandry.tasks.trees.templates import strings, variables_in

IMAGE_TYPES = ("image", "multiple_images")
INPUT_TYPES = ("text_area", "drop_down_list", *IMAGE_TYPES)


def _one_line(name: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", name):
        raise ValueError("holds a line break or a control character. Write it on one line.")
    return unicodedata.normalize("NFC", name)  # Callers type an accent as one character; macOS may save it as two.


def _addressable(name: str) -> str:
    if "/" in name or not name.strip("."):
        raise ValueError("is used in URLs, so it cannot hold a slash or be dots alone. Rename it.")
    return name


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_one_line)]
TaskName = Annotated[Name, AfterValidator(_addressable)]
Translations = Annotated[dict[Name, Text], Field(min_length=1)]


def nearest_language(codes: Collection[str], wanted: str | None) -> str:
    """The best match for `wanted`: the exact code, else the same language in any region, else the first code."""
    target = (wanted or "").lower().replace("_", "-")

    def distance(code: str) -> tuple[bool, bool]:
        code = code.lower().replace("_", "-")
        return code != target, code.partition("-")[0] != target.partition("-")[0]

    return min(codes, key=distance)


def translated(text: str | Mapping[str, str], language: str | None) -> str:
    if isinstance(text, str):
        return text
    # Sorted, because key order does not affect a task's version, so it must not affect the result.
    return text[nearest_language(sorted(text, key=lambda code: (not code.startswith("en"), code)), language)]


class Part(BaseModel):
    """A null field counts as absent. Unknown fields are rejected by `checks`, since stored versions may have them."""

    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Info(Part):
    info_name: Name = Field(description="A short name for the fact.")
    description: Text = Field(description="What the fact is, in plain words.")
    type: Literal["text", "integer", "number", "boolean", "date", "time"] | None = Field(
        None, description="Default: the type of the tool parameter with this name, or else text."
    )
    pattern: str | None = Field(None, description="A regular expression that a text must match.")
    choices: tuple[Any, ...] | None = Field(None, description="The only values that are allowed.")
    minimum: int | float | None = Field(None, description="The lowest number that is allowed.")
    maximum: int | float | None = Field(None, description="The highest number that is allowed.")
    required: bool = Field(True, description="If false, the fact is kept when the user gives it, but never asked for.")
    question: Text | Translations | None = Field(
        None, description="How to ask for it: a text, or one for each language."
    )
    tag: SkipJsonSchema[str] = ""
    """Set by the task: the name in a form that is safe and unique in `<missing_TAG>`."""

    @property
    def is_typed(self) -> bool:
        rules = (self.type, self.pattern, self.choices, self.minimum, self.maximum)
        return not self.required or any(rule is not None for rule in rules)


class TaskTool(Part):
    tool_name: Name = Field(description="The name of a tool.")
    usage_description: str = Field("", description="When this task should use it.")


class Option(Part):
    value: Text = Field(description="What a caller sends, and the model reads.")
    displayed_text: str = Field("", description="What the user sees. Default: the value.")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_value(cls, given: Any) -> Any:
        return given if isinstance(given, dict | list | Option) else {"value": given}


class FormField(Part):
    input_name: Name = Field(description="The key of this field in a conversation's `inputs`.")
    type: Name = Field("text_area", description="The kind of field.", json_schema_extra={"enum": list(INPUT_TYPES)})
    description_for_user: str = Field("", description="The field's label.")
    description_for_system: str = Field("", description="What the field holds, for the model.")
    placeholder: str | None = Field(None, description="A hint shown in the empty field.")
    possible_values: tuple[Option, ...] = Field((), max_length=500, description="The choices of a `drop_down_list`.")
    required: bool = Field(False, description="Whether a form that is filled in must include this field.")


class Display(Part):
    language_code: Name = Field("en", description="The language of this entry, such as `en` or `pt-BR`.")
    name_for_user: str = Field("", description="The task's title.")
    definition_for_user: str = Field("", description="A sentence on what the task does.")
    json_input: tuple[FormField, ...] = Field(
        (), validation_alias=AliasChoices("json_input", "json_inputs"), max_length=100, description="The form."
    )


class Action(Part):
    name: Name = Field(description="What a caller sends as `action.name`.")
    label: Text | Translations | None = Field(None, description="The button's text, or one for each language code.")
    instruction: Text | Translations | None = Field(
        None, description="Sent as the user's message. Each `{name}` in it is an argument of the action."
    )
    task: TaskName | None = Field(None, description="Start this other task, with the draft as its first message.")
    needs_draft: bool = Field(True, description="Whether the action is refused until there is a draft.")

    @field_validator("name")
    @classmethod
    def _not_start(cls, name: str) -> str:
        if name == "start":
            raise ValueError("is taken by the built-in action `start`. Choose another name.")
        return name

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.instruction is None and self.task is None:
            raise ValueError("does nothing. Give it an `instruction`, or a `task` to start.")
        if self.task and not self.needs_draft:
            raise ValueError("hands the draft to another task, so it needs one. Remove `needs_draft`.")
        return self

    @property
    def arguments(self) -> list[str]:
        return list(dict.fromkeys(name for text in strings(self.instruction) for name in variables_in(text)))
