"""The JSON Schema of a task file, for editors. It knows shapes only: `errandry tasks check` knows more."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from errandry.tasks.model import Task
from errandry.tasks.parts import Display


def task_schema() -> dict[str, Any]:
    schema = Task.model_json_schema()
    parts = schema["$defs"]
    for part, written in ((Task, schema), (Display, parts["Display"])):
        properties = written["properties"]
        properties |= {spelling: properties[name] for spelling, name in part.spellings().items()}
    parts["Option"] = {"anyOf": [parts["Option"], {"type": ["string", "number"]}]}
    schema["properties"]["steps"] = {"description": "The steps of a Mojodex workflow.", "type": "array"}
    schema["required"].remove("final_instruction")
    schema["anyOf"] = [{"required": [name]} for name in ("final_instruction", "tree", "steps")]
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "Errandry task"}
