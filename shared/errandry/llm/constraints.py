"""The fields by which each server holds a reply to a grammar or a schema."""

from collections.abc import Mapping
from typing import Any

from errandry.conversation.calls import Request
from errandry.formats import jsontext
from errandry.llm.providers import provider_of
from errandry.settings.models import ModelProfile


def constraint_fields(profile: ModelProfile, request: Request) -> dict[str, Any]:
    """One constraint at most, as SGLang and llama.cpp demand: the grammar if the server takes one, else the schema."""
    server, schema = profile.server, request.schema
    if request.grammar and provider_of(profile).takes_grammar:
        if server == "vllm":
            return {"structured_outputs": {"grammar": request.grammar}}
        return {"grammar" if server == "llama.cpp" else "ebnf": request.grammar}
    if schema is None:
        return {}
    if server == "vllm":
        return {"structured_outputs": {"json": schema}}
    if server == "llama.cpp":
        return {"json_schema": schema}
    if server == "sglang" and profile.chat_template:
        return {"json_schema": jsontext.dumps(schema).decode()}
    described = {"name": "answer", "schema": schema, "strict": _is_closed(schema)}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def _is_closed(schema: Any) -> bool:
    """OpenAI enforces a schema only if each of its objects requires all of its properties and allows no others."""
    if isinstance(schema, list | tuple):
        return all(map(_is_closed, schema))
    if not isinstance(schema, Mapping):
        return True
    properties = schema.get("properties", {})
    is_object = "properties" in schema or schema.get("type") == "object"
    required = schema.get("required", ())
    lists_all = not isinstance(required, bool) and {*required} == {*properties}
    if is_object and not (lists_all and schema.get("additionalProperties") is False):
        return False
    inner = [*properties.values(), *schema.get("$defs", {}).values(), schema.get("items"), schema.get("anyOf")]
    return _is_closed(inner)
