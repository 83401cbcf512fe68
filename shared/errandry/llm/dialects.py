"""How servers differ: the fields of a request, and what to change when one is refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import orjson

from errandry.calls import Request
from errandry.llm.complaints import Complaint
from errandry.settings.models import ModelProfile, Roles

SELF_HOSTED = ("ollama", "llama.cpp", "vllm", "sglang")
GRAMMAR_SERVERS = ("llama.cpp", "vllm", "sglang")

_OPTIONAL_FIELDS = ("stream_options", "temperature", "stop")
_UNSUPPORTED = re.compile(r"support|unknown|unrecogni[sz]ed|unexpected|not (allowed|permitted)|extra", re.IGNORECASE)
_ROLES_REFUSED = re.compile(
    r"alternate|\broles?\b|tool.?(call|use|config)|\btools\b|system (mess|instr)", re.IGNORECASE
)
_CONSTRAINT_REFUSED = re.compile(r"schema|grammar|response_format|structured", re.IGNORECASE)
_PLAINER: dict[Roles, Roles] = {"all": "alternating", "alternating": "no_system"}


@dataclass(frozen=True, slots=True)
class Dialect:
    """What one server takes, as far as is known."""

    roles: Roles
    length_field: str
    left_out: frozenset[str] = frozenset()
    constrained: bool = True

    @classmethod
    def of(cls, profile: ModelProfile) -> Self:
        # A self-hosted model's template may drop a tool message without a word, so nothing would ever be refused.
        roles = profile.roles or ("alternating" if profile.server in SELF_HOSTED else "all")
        modern = profile.server == "openai" and not profile.chat_template
        return cls(roles, "max_completion_tokens" if modern else "max_tokens")

    def after(self, complaint: Complaint, sent: Mapping[str, Any], constrained: bool) -> Self | None:
        """What to try next, if this complaint is about the form of the request. Each step is taken once at most."""
        said = complaint.message
        if complaint.overflow or complaint.status not in (400, 422, 500, 501):
            return None
        if self.length_field == "max_tokens" and "max_completion_tokens" in said:
            return replace(self, length_field="max_completion_tokens")
        for name in _OPTIONAL_FIELDS:
            if name in sent and name not in self.left_out and re.search(rf"\b{name}\b", said):
                return replace(self, left_out=self.left_out | {name}) if _UNSUPPORTED.search(said) else None
        if constrained and _CONSTRAINT_REFUSED.search(said):
            return replace(self, constrained=False)
        if "messages" in sent and self.roles in _PLAINER and _ROLES_REFUSED.search(said):
            return replace(self, roles=_PLAINER[self.roles])
        return replace(self, constrained=False) if constrained and complaint.status != 500 else None


def constraint_fields(profile: ModelProfile, request: Request) -> dict[str, Any]:
    """One constraint at most, as SGLang and llama.cpp demand: the grammar if the server takes one, else the schema."""
    server, schema = profile.server, request.schema
    if request.grammar and server in GRAMMAR_SERVERS:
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
        return {"json_schema": orjson.dumps(schema, default=dict).decode()}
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
    if is_object and (
        schema.get("additionalProperties") is not False or {*schema.get("required", ())} != {*properties}
    ):
        return False
    inner = [*properties.values(), *schema.get("$defs", {}).values(), schema.get("items"), schema.get("anyOf")]
    return _is_closed(inner)
