"""What an assistant collects: a task's facts and its tools' parameters, each with the JSON Schema of its value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from errandry.formats.schema_drafts import required_names
from errandry.formats.schemas import argument_diagnostic
from errandry.tasks.model import Task
from errandry.tasks.parts import Expected, Info
from errandry.tasks.trees.model import QuestionNode

ValueType = Literal["text", "integer", "number", "boolean", "date", "time", "json"]
"""`json` is any other type of a tool's parameter, such as a list or an object."""

_SCHEMAS: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "time": {"type": "string", "format": "time-local"},
}


class HasParameters(Protocol):
    @property
    def parameters(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True, slots=True)
class Fact:
    """`question` is the task's own, as one text or by language. `tag` is empty for a tool's parameter."""

    name: str
    description: str
    schema: Mapping[str, Any]
    required: bool = True
    question: str | Mapping[str, str] | None = None
    tag: str = ""

    @property
    def type(self) -> ValueType:
        named = self.schema.get("type") or [_json_type(choice) for choice in self.choices] or "string"
        types = {named} if isinstance(named, str) else set(named) - {"null"}
        if types == {"string"}:
            formats: dict[Any, ValueType] = {"date": "date", "time-local": "time"}
            return formats.get(self.schema.get("format"), "text")
        if types and types <= {"integer", "number"}:
            return "number" if "number" in types else "integer"
        return "boolean" if types == {"boolean"} else "json"

    @property
    def choices(self) -> list[Any]:
        return [choice for choice in self.schema.get("enum", ()) if choice is not None]

    def as_parameters(self) -> dict[str, Any]:
        """The schema of an object that holds this fact under the name `value`."""
        definitions = {key: self.schema[key] for key in ("$defs", "definitions") if key in self.schema}
        return {"type": "object", "properties": {"value": self.schema}, **definitions}

    def fits(self, value: Any) -> bool:
        return argument_diagnostic(self.as_parameters(), {"value": value}) is None


def task_facts(task: Task, tools: Iterable[HasParameters]) -> list[Fact]:
    """A fact with no type takes that of the first tool parameter with its name."""
    parameters = {name_key(fact.name): fact.schema for tool in reversed(list(tools)) for fact in parameter_facts(tool)}
    return [
        Fact(
            info.info_name,
            info.description,
            _schema(info, parameters.get(name_key(info.info_name))),
            info.required,
            info.question,
            info.tag,
        )
        for info in task_infos(task)
    ]


def task_infos(task: Task) -> list[Info]:
    """The task's `infos_to_extract`, then what its tree's questions expect. One of those may have no description."""
    infos = list(task.infos_to_extract)
    for name, node in task.tree.nodes.items() if task.tree else ():
        if isinstance(node, QuestionNode) and node.expects:
            fields: dict[str, Any] = vars(node.expects) | {"description": node.expects.description or ""}
            infos.append(Info.model_construct(info_name=name, **fields))
    return infos


def name_key(name: str) -> str:
    """`claim_amount` and `claimAmount` are the same name."""
    return "".join(filter(str.isalnum, name.casefold())) or name


def parameter_facts(tool: HasParameters) -> list[Fact]:
    root = tool.parameters
    facts, required = [], required_names(root)
    for name, given in root.get("properties", {}).items():
        schema = _plain(given, root)
        description = schema.get("description") or schema.get("title") or name.replace("_", " ")
        facts.append(Fact(name, description, schema, name in required))
    return facts


def _schema(info: Expected, parameter: Mapping[str, Any] | None) -> dict[str, Any]:
    limits = {"pattern": info.pattern, "enum": info.choices and list(info.choices)}
    bounds = {"minimum": info.minimum, "maximum": info.maximum}
    base = _SCHEMAS[info.own_type or "text"] if info.type or parameter is None else parameter
    return {**base, **{key: value for key, value in (limits | bounds).items() if value is not None}}


def _plain(schema: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    """Sees through a reference and an alternative of null, which is how Pydantic writes enums and optional values."""
    if not isinstance(schema, Mapping):
        return {}
    plain = dict(schema)
    for key in ("anyOf", "oneOf", "allOf"):
        options = [option for option in plain.get(key, ()) if option != {"type": "null"}]
        if len(options) == 1 and isinstance(options[0], Mapping):
            del plain[key]
            plain = {**options[0], **plain}
    definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
    for key, named in definitions.items():
        if isinstance(target := named.get(plain.get("$ref", "").removeprefix(f"#/{key}/")), Mapping):
            del plain["$ref"]
            plain = {**target, **plain}
    if "const" in plain:
        plain["enum"] = [plain["const"]]
    if "type" not in plain and plain.keys() & {"anyOf", "oneOf", "allOf", "$ref", "properties", "items"}:
        plain["type"] = ["string", "number", "boolean", "array", "object"]
    return plain | definitions


def _json_type(value: Any) -> str:
    types: dict[type, str] = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object"}
    return types.get(type(value), "number")
