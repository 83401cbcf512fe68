"""A task, as its file describes it."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import orjson
from pydantic import (
    AliasChoices,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StringConstraints,
    field_validator,
    model_validator,
)

from errandry.errors import ErrandryError
from errandry.tasks import typed
from errandry.tasks.parts import (
    Action,
    CollectionName,
    Display,
    FormField,
    Info,
    Name,
    Part,
    TaskName,
    TaskTool,
    Text,
    Translations,
    nearest_language,
)
from errandry.tasks.trees.model import Tree
from errandry.tasks.trees.workflows import workflow_tree

MAX_TASKS = 500
MAX_EXAMPLES = 50

Example = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class Task(Part):
    """One piece of work that an assistant helps with."""

    name_for_system: TaskName = Field(description="The name by which callers ask for this task.")
    extends: TaskName | None = Field(None, description="Another task or a base, whose fields lie under this one's.")
    definition_for_system: Text = Field(description="What the user wants, in a sentence.")
    final_instruction: Text = Field(description="What to write, once the facts are known. Optional with a `tree`.")
    examples: tuple[Example, ...] = Field(
        (), max_length=MAX_EXAMPLES, description="Things that users say when they want this task."
    )
    tasks: tuple[TaskName, ...] = Field(
        (),
        max_length=MAX_TASKS,
        description="Makes this file an assistant, which gives each turn to one of these tasks.",
    )
    output_format_instruction_title: str = Field("", description="What the draft's title holds.")
    output_format_instruction_draft: str = Field("", description="What the draft's text holds.")
    infos_to_extract: tuple[Info, ...] = Field(
        (), max_length=50, description="Facts that the assistant collects before it writes."
    )
    tools: tuple[TaskTool, ...] = Field(
        (),
        validation_alias=AliasChoices("tools", "task_tool_associations"),
        max_length=100,
        description="Tools that the assistant may propose.",
    )
    knowledge: tuple[CollectionName, ...] = Field(
        (), max_length=20, description="Collections of documents, which are searched for each turn."
    )
    output_schema: dict[str, Any] | None = Field(None, description="The JSON Schema of an object: each draft's `data`.")
    footer: Text | Translations | None = Field(
        None, description="Fixed words that code adds to every draft: a text, or one for each language."
    )
    greeting: str | None = Field(None, description="The assistant's opening words.")
    tag_proper_nouns: bool = Field(False, description="Mark proper nouns in drafts as *Name*, for the user to check.")
    max_history_entries: int | None = Field(
        None, ge=1, le=1000, description="The most earlier exchanges in a prompt. Default: all that fit the model."
    )
    summarize: bool = Field(False, description="Keep a summary of what no longer fits a prompt. It costs model calls.")
    model: Name | None = Field(None, description="A model named in errandry.toml. Default: the default model.")
    tree: Tree | None = Field(None, description="A decision tree that the conversation follows.")
    prompt_blocks: Mapping[str, str] = Field({}, description="Jinja text to replace blocks of the prompt, by name.")
    actions: tuple[Action, ...] = Field((), max_length=50, description="Buttons beyond the built-in ones.")
    task_displayed_data: tuple[Display, ...] = Field(
        (), max_length=100, description="The title and the form in each language. The first is the default."
    )
    icon: str | None = Field(None, description="An emoji to show beside the title.")
    task_type: Literal["instruct", "workflow"] = Field(
        "instruct", validation_alias=AliasChoices("task_type", "type"), description="A `workflow` has `steps`."
    )

    is_base: ClassVar[bool] = False
    _document: dict[str, Any] = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _from_document(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        fields = dict(given)
        if (given.get("task_type") or given.get("type")) == "workflow" and given.get("tree") is None:
            fields["tree"] = _steps_as_tree(given)
        if fields.get("tree") is not None and not fields.get("final_instruction"):
            definition = given.get("definition_for_system")
            fields["final_instruction"] = definition if isinstance(definition, str) and definition.strip() else "-"
        task = validate(fields)
        task._document = given  # noqa: SLF001
        return task

    @field_validator("infos_to_extract")
    @classmethod
    def _with_tags(cls, infos: tuple[Info, ...]) -> tuple[Info, ...]:
        taken = {"primary_info"}  # <missing_primary_info> sums up the others.
        tagged = []
        for info in infos:
            letters = "".join(c for c in unicodedata.normalize("NFKD", info.info_name) if not unicodedata.combining(c))
            tag = stem = re.sub("[^a-z0-9_]+", "_", letters.lower())[:40].strip("_") or "info"
            number = 1
            while tag in taken:
                number += 1
                tag = f"{stem}_{number}"
            taken.add(tag)
            tagged.append(info.model_copy(update={"tag": tag}))
        return tuple(tagged)

    _valid_schema = field_validator("output_schema")(typed.valid_output_schema)

    _unless_stored = field_validator(
        "extends", "output_schema", "footer", "summarize", "examples", "tasks", "knowledge", mode="wrap"
    )(typed.unless_stored)

    @property
    def document(self) -> dict[str, Any]:
        """The JSON as it was written, with its base's fields in place of `extends`.

        `Task.model_validate` rebuilds a stored task from it, skipping `checks`.
        """
        return self._document

    @cached_property
    def version(self) -> str:
        """A hash of the content. Layout, key order and the file's format leave it unchanged."""
        return hashlib.sha256(canonical(self.document)).hexdigest()[:16]

    @cached_property
    def tool_names(self) -> tuple[str, ...]:
        """The task's own tools, then those that only its tree uses."""
        in_tree = self.tree.tool_names if self.tree else ()
        return tuple(dict.fromkeys([*(tool.tool_name for tool in self.tools), *in_tree]))

    @cached_property
    def is_typed(self) -> bool:
        """Whether `<facts>` and `<data>` are tags in this task's replies."""
        return self.output_schema is not None or any(info.is_typed for info in self.infos_to_extract)

    @cached_property
    def input_types(self) -> dict[str, str]:
        """The type of each form field, in whichever language it appears."""
        return {field.input_name: field.type for shown in self.task_displayed_data for field in shown.json_input}

    def display(self, language: str | None = None) -> Display:
        by_code = {shown.language_code: shown for shown in self.task_displayed_data}
        return by_code[nearest_language(by_code, language)] if by_code else Display()

    def title(self, language: str | None = None) -> str:
        return self.display(language).name_for_user or as_words(self.name_for_system)

    def form(self, language: str | None = None) -> tuple[FormField, ...]:
        return self.display(language).json_input

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self.version == other.version

    def __hash__(self) -> int:
        return hash(self.version)


class Base(Task):
    """Fields that tasks take with `extends`. They make no whole task, so a base is not served."""

    definition_for_system: str = ""
    final_instruction: str = ""

    is_base: ClassVar[bool] = True


def as_words(name: str) -> str:
    return name[0].upper() + name[1:].replace("_", " ")


def canonical(document: dict[str, Any]) -> bytes:
    """The bytes hashed to make a version. Stored versions depend on how orjson writes floats, such as 1e+21."""
    return orjson.dumps(_with_exact_numbers(document), option=orjson.OPT_SORT_KEYS)


def _with_exact_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_exact_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_exact_numbers(item) for item in value]
    return orjson.Fragment(str(value)) if type(value) in (int, Decimal) else value


def _steps_as_tree(document: dict[str, Any]) -> Tree:
    try:
        return workflow_tree(document)
    except ErrandryError as error:
        raise ValueError(error.detail) from None
