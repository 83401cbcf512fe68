"""Tasks, their versions and their checks."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from errandry.resources.base import Resource, known


class FormOption(Resource):
    value: str
    label: str


class FormField(Resource):
    name: str = Field(description="Its key in a conversation's `inputs`.")
    type: Annotated[str, known("text_area", "drop_down_list", "image", "multiple_images")]
    label: str
    placeholder: str | None
    options: list[FormOption]
    required: bool


class Action(Resource):
    name: str
    label: str
    arguments: list[str] = Field(description="The names of the arguments that it needs.")
    task: str | None = Field(description="The task on which it starts a new conversation.")
    needs_draft: bool


class TaskSummary(Resource):
    name: str = Field(description="The task's `name_for_system`.")
    version: str
    title: str
    description: str
    icon: str | None
    greeting: str | None
    form: list[FormField]
    actions: list[Action]
    tools: list[str]
    tasks: list[str] = Field([], description="If it is an assistant, the tasks that it chooses among.")
    languages: list[str]
    is_base: bool = Field(False, description="It is only for other tasks to extend, and is not served.")
    in_folder: bool | None = Field(None, description="In GET /v1/tasks: it comes from the operator's tasks folder.")


class TaskDetail(TaskSummary):
    document: dict[str, Any]
    warnings: list[str]
    source: dict[str, Any] | None = Field(
        None, description="What was written, if it has `extends`. `document` then holds the base's fields too."
    )


class TaskChange(Resource):
    name: str
    change: Annotated[str, known("created", "updated", "unchanged", "deleted")]
    version: str | None
    previous_version: str | None
    is_base: bool = Field(description="It is only for other tasks to extend, and is not served.")
    warnings: list[str]
    diff: str | None = Field(description="In a dry run, the fields that would change, for people to read.")


class PushResult(Resource):
    changes: list[TaskChange] = Field(description="By name. Tasks that change with their base are among them.")


class TaskVersion(Resource):
    number: int = Field(description="Counts the task's changes, from 1. A rollback is one too.")
    version: str
    created_at: datetime
    is_base: bool
    document: dict[str, Any] = Field(description="The whole task, with the fields that it inherited.")
    source: dict[str, Any] | None = Field(description="What was written, if it has `extends`.")
    text: str | None = Field(
        None, description="As it was written. If null, GET /v1/tasks/{name}/text makes one for this `number`."
    )
    saved_by: str | None = Field(None, description="The name of the key. Null if a file changed.")


class TaskText(Resource):
    name: str
    text: str = Field(description="As it was written, with its comments. YAML if it was sent as a JSON body.")
    version: str
    revision: str = Field(description="Changes whenever the text does. Send it back as `base_revision`.")
    in_folder: bool = Field(description="It comes from the operator's tasks folder.")
    hides_file: bool = Field(description="It is the tenant's own, and is served in place of the folder's of this name.")
    is_base: bool


class Diagnostic(Resource):
    severity: Annotated[str, known("error", "warning")]
    path: list[str | int] = Field(description="The keys and list indexes that lead to the field.")
    message: str = Field(description="Unless `path` is empty, it may go on from the field's name: `is missing.`")
    line: int | None = Field(description="From 1. Null if the fault stands in another task, which `message` names.")
    column: int | None = Field(description="From 1.")


class TreeNode(Resource):
    name: str
    type: str
    text: str | None = Field(description="What it asks, says or computes.")


class TreeEdge(Resource):
    source: str
    target: str
    label: str | None = Field(description="Its condition.")


class Tree(Resource):
    start: str | None = Field(description="Null if the task has no tree.")
    current: str | None = Field(description="The node that a conversation has come to. Null between walks.")
    nodes: list[TreeNode]
    edges: list[TreeEdge]


class TaskCheck(Resource):
    diagnostics: list[Diagnostic]
    task: TaskSummary | None = Field(description="Null if there is an error.")
    tree: Tree | None = Field(description="Also given if the errors lie outside the text, such as a tool's grant.")


class ToolSummary(Resource):
    name: str
    description: str
    parameters: dict[str, Any] = Field(description="The JSON Schema of its arguments.")
