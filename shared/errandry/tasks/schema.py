"""The JSON Schema of a task file, for editors. It covers structure only: `errandry tasks check` does more."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from errandry.tasks.checks import UNUSED_FIELDS, UNUSED_STEP_FIELDS
from errandry.tasks.documents.strictness import OWN_PREFIX, spellings
from errandry.tasks.merging import INSTRUCTIONS, NEVER_INHERITED
from errandry.tasks.model import Task
from errandry.tasks.parts import Display
from errandry.tasks.trees.model import CONDITIONS
from errandry.tasks.trees.workflows import WorkflowStep


def task_schema() -> dict[str, Any]:
    schema = Task.model_json_schema()
    parts = schema["$defs"]
    parts["Step"] = WorkflowStep.model_json_schema()
    for part, written in ((Task, schema), (Display, parts["Display"])):
        properties = written["properties"]
        properties |= {spelling: properties[name] for spelling, name in spellings(part).items()}
    for written, unused in ((schema, UNUSED_FIELDS), (parts["Step"], UNUSED_STEP_FIELDS)):
        written["properties"] |= {name: {"description": "Errandry does not read it."} for name in unused}
    for written in (schema, *parts.values()):
        written |= {"additionalProperties": False, "patternProperties": {f"^{OWN_PREFIX}": {}}}
    filled = {"type": ["string", "array"], "minItems": 1}
    parts["Edge"]["anyOf"] = [
        {"propertyNames": {"not": {"enum": list(CONDITIONS)}}},
        *({"required": [name], "properties": {name: filled}} for name in CONDITIONS),
    ]
    parts["Option"] = {"anyOf": [parts["Option"], {"type": ["string", "number"]}]}
    steps = {"description": "The steps of a Mojodex workflow.", "type": "array", "items": {"$ref": "#/$defs/Step"}}
    schema["properties"]["steps"] = steps
    del schema["required"]
    instructions = [{"required": [name]} for name in INSTRUCTIONS]
    definition = {"required": ["definition_for_system"]}
    schema["anyOf"] = [
        {"required": ["name_for_system", "definition_for_system"], "anyOf": instructions},
        {"required": ["extends"]},
        {"title": "A base", "minProperties": 1, "not": {"anyOf": [definition, *instructions]}},
    ]
    for name, field in schema["properties"].items():
        if "type" in field and "enum" not in field and name not in NEVER_INHERITED:  # Null drops what a base has.
            schema["properties"][name] = field | {"type": [field["type"], "null"]}
    schema["properties"]["prompt_blocks"]["additionalProperties"] = {"type": ["string", "null"]}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "Errandry task"}
