"""A task as a tool: its name, the schema of its arguments, and the message that a call's arguments make."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from errandry.conversation.given_facts import with_lines
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import did_you_mean, listing, quoted
from errandry.formats.jsontext import Json
from errandry.formats.schemas import argument_diagnostic
from errandry.store import catalog
from errandry.store.addressing import ServedTask
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.model import Task
from errandry.tasks.parts import IMAGE_TYPES, INPUT_TYPES, FormField
from errandry.tasks.trees.model import QuestionNode
from errandry_services.gateway.bodies import MessageWithFacts, NewMessage
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.conversations import current_task

_MAX_NAME_CHARS = 64
_DIGEST_CHARS = 8
_DEFINITIONS = ("$defs", "definitions")
_NOT_OFFERED = (*_DEFINITIONS, "default", "x-mcp-header")
"""Keywords that a fact may take from a tool's parameter, and that would mean something else in our schema."""
_OWN_ARGUMENTS = {
    "message": {"type": "string", "description": "What the user wants, answers, or asks to change, in their words."},
    "handle": {
        "type": "string",
        "description": "The `handle` of this tool's last result, to go on in that conversation. With no other "
        "argument, it fetches the outcome of the last call. Leave it out to start anew.",
    },
}
_RESERVED = (*_OWN_ARGUMENTS, "form")


@dataclass(frozen=True, slots=True)
class TaskTool:
    task: Task
    facts: dict[str, Fact]
    """By the name of the argument."""

    @classmethod
    async def of(cls, caller: Caller, served: ServedTask) -> "TaskTool":
        task, db = served.task, caller.gateway.db
        specs = await catalog.tool_specs(db, caller.tenant, task.tool_names, served.own) if task.tool_names else []
        facts = task_facts(task, specs)
        if task.tree:  # Only a question can take a value.
            facts = [fact for fact in facts if isinstance(task.tree.nodes.get(fact.name), QuestionNode)]
        names = {fact.name for fact in facts}
        return cls(task, {_argument_name(fact.name, names): fact for fact in facts})

    @property
    def description(self) -> str:
        usage = "Give the arguments that you know, and invent none: the task asks for what is missing."
        return f"{self.task.definition_for_system}\n\n{usage}"

    @property
    def input_schema(self) -> Json:
        properties: Json = {name: _property(name, fact) for name, fact in self.facts.items()} | _OWN_ARGUMENTS
        if fields := [field for field in self.task.form() if field.type in INPUT_TYPES]:
            properties["form"] = {
                "type": "object",
                "description": "The task's form. It is optional, and only a call without `handle` takes it.",
                "properties": {field.input_name: _form_property(field) for field in fields},
                "required": [field.input_name for field in fields if field.required],
            }
        schema: Json = {"type": "object", "properties": properties, "additionalProperties": False}
        for fact in self.facts.values():
            schema |= {key: fact.schema[key] | schema.get(key, {}) for key in _DEFINITIONS if key in fact.schema}
        return schema

    def message(self, arguments: Json) -> NewMessage | None:
        """None if the arguments say nothing. Checking a pattern can block the thread."""
        offered = self.input_schema["properties"]
        if diagnostics := [text for each in arguments.items() if (text := self._diagnostic(offered, *each))]:
            raise ErrandryError("invalid_arguments", f"{listing(diagnostics)}\nNothing was stored. Call again.")
        facts = {fact.name: arguments[name] for name, fact in self.facts.items() if name in arguments}
        text = with_lines(arguments.get("message", ""), facts)
        return MessageWithFacts(text=text, facts=facts) if text else None

    def _diagnostic(self, offered: Json, name: str, value: Any) -> str | None:
        if name not in offered:
            fix = did_you_mean(name, offered) or f" Its arguments are: {', '.join(offered)}."
            return f"This tool has no argument {quoted(name)}.{fix}"
        own = self.facts[name].schema if name in self.facts else {"type": offered[name]["type"]}
        schema = {"properties": {name: own}, **{key: own[key] for key in _DEFINITIONS if key in own}}
        return argument_diagnostic(schema, {name: value})


async def find_task(caller: Caller, tool: str) -> ServedTask:
    """The task in service whose tool has this name."""
    names = {safe_name(name): name for name in await catalog.task_names(caller.gateway.db, caller.tenant)}
    if tool not in names:
        fix = did_you_mean(tool, names) or " tools/list lists them."
        raise ErrandryError("task_not_found", f"No tool is named {quoted(tool)}.{fix}")
    return await current_task(caller, names[tool])


def given_arguments(arguments: Json | None) -> Json:
    """Models often fill in null or an empty text for what they do not know."""
    return {
        name: value
        for name, value in (arguments or {}).items()
        if value not in (None, {}) and not (isinstance(value, str) and not value.strip())
    }


def safe_name(name: str) -> str:
    """A name that model providers take for a tool or an argument. They allow less than MCP does."""
    plain = re.sub("[^A-Za-z0-9_-]", "_", name)
    if plain == name and len(name) <= _MAX_NAME_CHARS:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:_DIGEST_CHARS]
    return f"{plain[: _MAX_NAME_CHARS - _DIGEST_CHARS - 1]}_{digest}"


def _argument_name(name: str, facts: set[str]) -> str:
    if name in _RESERVED:
        while name in _RESERVED or name in facts:
            name = f"fact_{name}"
    return safe_name(name)


def _property(name: str, fact: Fact) -> Json:
    schema = {key: value for key, value in fact.schema.items() if key not in _NOT_OFFERED}
    notes = [fact.name if name != fact.name else "", fact.description, "as HH:MM" if fact.type == "time" else ""]
    return schema | ({"description": ": ".join(filter(None, notes))} if any(notes) else {})


def _form_property(field: FormField) -> Json:
    schema: Json = {"type": "string"}
    if field.type == "drop_down_list":
        schema["enum"] = [option.value for option in field.possible_values]
    elif field.type in IMAGE_TYPES:
        schema["format"] = "uri"
    if field.type == "multiple_images":
        schema = {"type": "array", "items": schema}
    return schema | {"description": field.description_for_system}


def data_description(task: Task) -> str:
    """The schema is only described: a conversation may run another version of the task than the one that is listed."""
    if task.output_schema:
        return f"The draft as data, which meets this JSON Schema: {jsontext.spaced(task.output_schema)}"
    return "The draft as data, if its task has a schema for that."
