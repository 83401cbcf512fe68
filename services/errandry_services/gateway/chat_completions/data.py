"""A draft's `data`, as the JSON that a request's `response_format` asks for."""

from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.formats.schemas import argument_diagnostic, schema_diagnostic
from errandry.tasks.model import Task
from errandry_services.gateway.chat_completions.request import BadParameter
from errandry_services.gateway.problems import BrokenReply


def check_format(task: Task, wanted: Json) -> None:
    """Refuses what no draft of the task could meet. An assistant's tasks each have their own `output_schema`."""
    problem = schema_diagnostic(wanted)
    if task.output_schema is None and not task.tasks:
        problem = f"the task {quoted(task.name_for_system)} has no output_schema. Add one, or ask for text"
    elif not problem and task.output_schema and "properties" in task.output_schema:
        offered = task.output_schema["properties"]
        if absent := [name for name in _required(wanted) if name not in offered]:
            problem = f"the task's data has no {quoted(absent[0])}. It has: {', '.join(offered)}"
    if problem:
        detail = f"`response_format` cannot be honoured: {problem}."
        raise BadParameter("unsupported_parameter", "response_format", detail)


def data_text(data: Json, wanted: Json) -> str:
    """OpenAI's strict schemas require every field and allow no other, so absent ones are null and others left out."""
    data = data | {name: None for name in _required(wanted) if name not in data}
    if wanted.get("additionalProperties") is False:
        data = {name: value for name, value in data.items() if name in wanted.get("properties", ())}
    if problem := argument_diagnostic(wanted, data):
        detail = f"The draft's data does not fit `response_format`: {problem}. Send the task's own output_schema."
        raise BrokenReply("invalid_data", detail)
    return jsontext.spaced(data)


def _required(schema: Json) -> list[str]:
    """In JSON Schema's third draft it is a boolean."""
    return names if isinstance(names := schema.get("required"), list) else []
