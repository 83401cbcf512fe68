"""The parts of a task file. Each `description` is shown by editors, through the published JSON Schema."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from errandry.tasks import typed
from errandry.tasks.templates import parts_of, strings, variables_in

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
COLLECTION_NAME = r"^\w[\w.-]{0,99}$"
CollectionName = Annotated[str, StringConstraints(pattern=COLLECTION_NAME)]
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


class Expected(Part):
    """What a fact must be, and how to ask for it."""

    description: Text | None = Field(None, description="What the fact is, in plain words.")
    type: typed.FactType | None = Field(
        None, description="Default: the type of the tool parameter with this name, or else text."
    )
    choices: tuple[Any, ...] | None = Field(
        None, max_length=500, description="The only values that are allowed.", json_schema_extra={"minItems": 1}
    )
    pattern: str | None = Field(
        None, max_length=1000, description="A regular expression that a text must hold. Anchor it with ^ and $."
    )
    minimum: typed.Limit | None = Field(None, description="The lowest number that is allowed.")
    maximum: typed.Limit | None = Field(None, description="The highest number that is allowed.")
    required: bool = Field(True, description="If false, the fact is kept when the user gives it, but never asked for.")
    question: Text | Translations | None = Field(
        None, description="How to ask for it: a text, or one for each language."
    )

    @field_validator("choices")
    @classmethod
    def _valid_choices(cls, choices: tuple[Any, ...], given: ValidationInfo) -> tuple[Any, ...]:
        # A `type` that is not there was refused, and has its own error.
        return typed.valid_choices(choices, given.data["type"]) if "type" in given.data else choices

    @field_validator("pattern")
    @classmethod
    def _valid_pattern(cls, pattern: str, given: ValidationInfo) -> str:
        return typed.valid_pattern(pattern, _type_so_far(given.data))

    @field_validator("minimum", "maximum")
    @classmethod
    def _valid_limit(cls, limit: typed.Limit, given: ValidationInfo) -> typed.Limit:
        typed.require_numeric(_type_so_far(given.data))
        if (minimum := given.data.get("minimum")) is not None and minimum > limit:
            raise ValueError(f"is below the `minimum` of {minimum}, so no value could fit. Change one of the two.")
        return limit

    # It comes last, so that it wraps the others.
    _unless_stored = field_validator(
        "type", "choices", "pattern", "minimum", "maximum", "required", "question", mode="wrap"
    )(typed.unless_stored)

    @property
    def own_type(self) -> typed.FactType | None:
        """The type that the fact names, or else the one that its choices, pattern or limits imply."""
        has_limit = self.minimum is not None or self.maximum is not None
        return _type_so_far(vars(self)) or ("number" if has_limit else None)

    @property
    def is_typed(self) -> bool:
        return self.own_type is not None or not self.required


class Info(Expected):
    info_name: Name = Field(description="A short name for the fact.")
    description: Text = Field(description="What the fact is, in plain words.")
    tag: SkipJsonSchema[str] = ""
    """Set by the task: the name in a form that is safe and unique in `<missing_TAG>`."""


def _type_so_far(fields: Mapping[str, Any]) -> typed.FactType | None:
    if fields.get("type") is None and fields.get("choices"):
        return typed.type_of(fields["choices"])
    return fields.get("type") or ("text" if fields.get("pattern") else None)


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
        names = (name for text in strings(self.instruction) for name in variables_in(text))
        return list(dict.fromkeys(name for name in names if len(parts_of(name)) == 1))
