"""The fields that every kind of tool declares, and their validation."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.formats.diagnostics import did_you_mean, quoted, validation_diagnostics
from errandry.formats.json_limits import json_diagnostic
from errandry.formats.schemas import schema_diagnostic
from errandry.settings.tools import ToolRules
from errandry.tools.call import Invocation, Outcome, Tool

MAX_NAME_CHARS = 128
MAX_DESCRIPTION_CHARS = 20_000
YEAR_S = 366 * 86400

# Schema keywords that must not name a bound argument: the model could neither see nor meet their conditions.
_CONDITIONS = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")


class Definition(ToolRules):
    model_config = ConfigDict(strict=True)

    name: str
    description: str = Field("", max_length=MAX_DESCRIPTION_CHARS)
    parameters: dict[str, Any] = Field({"type": "object", "properties": {}})
    timeout_s: float = Field(30.0, gt=0, le=YEAR_S)
    approval_ttl_s: float = Field(86400.0, gt=0, le=YEAR_S)
    idempotent: bool = False

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, document: Any) -> Any:
        if diagnostic := json_diagnostic(document):
            raise ValueError(f"the definition {diagnostic}")
        return document

    @field_validator("name")
    @classmethod
    def _is_name(cls, name: str) -> str:
        if len(name) > MAX_NAME_CHARS or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise ValueError(f"must be 1 to {MAX_NAME_CHARS} ASCII letters, digits, _, . or -.")
        return name

    @field_validator("parameters")
    @classmethod
    def _is_schema(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if diagnostic := schema_diagnostic(parameters):
            raise ValueError(diagnostic)
        if parameters.get("type", "object") != "object":
            raise ValueError('must have "type": "object", since arguments have names')
        return parameters

    @model_validator(mode="after")
    def _rules_name_arguments(self) -> Self:
        arguments = self.parameters.get("properties", {})
        for rule, names in (("editable", self.editable), ("bind", self.bind)):
            for name in names:
                if name not in arguments:
                    fix = did_you_mean(name, arguments) or " Name one of its parameters."
                    raise ValueError(f"{rule}: the tool has no argument {quoted(name)}.{fix}")
        for name, source in self.bind.items():
            kind = arguments[name].get("type", "string") if isinstance(arguments[name], dict) else "string"
            if "string" not in kind and not source.startswith("metadata."):
                raise ValueError(f"bind: {source} is text, so make {quoted(name)} a string, or bind it to metadata")
            for keyword in _CONDITIONS:
                if jsontext.dumps(name) in jsontext.dumps(self.parameters.get(keyword)):
                    raise ValueError(f"bind: {quoted(name)} is hidden from the model, so take it out of {keyword}")
        if self.bind and (diagnostic := schema_diagnostic(self._offered())):
            raise ValueError(f"bind: without the bound arguments, {diagnostic}")
        return self

    @classmethod
    def checked(cls, document: Any) -> Self:
        """Validates `document`. Raises a ValueError that lists the errors on one line."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise ValueError(" ".join(map(str, validation_diagnostics(error, document)))) from None

    def spec(self, kind: str, identity: Any = None) -> ToolSpec:
        """The fingerprint covers the rules but `tenants` and `background`, and `identity` or else all other fields."""
        covered = [kind, self.name, identity or self.without_rules()]
        # Pending approvals hold fingerprints, so a tool without rules must keep the one that it has always had.
        if self.approver != "user" or self.editable or self.bind:
            covered.append([self.approver, sorted(self.editable), self.bind])
        return ToolSpec(
            name=self.name,
            description=self.description,
            parameters=self._offered(),
            kind=kind,
            timeout_s=self.timeout_s,
            approval_ttl_s=self.approval_ttl_s,
            idempotent=self.idempotent,
            fingerprint=hashlib.sha256(json.dumps(covered, sort_keys=True, default=float).encode()).hexdigest()[:32],
            approver=self.approver,
            editable=self.editable,
            bind=self.bind,
            tenants=self.tenants,
            background=self.background,
        )

    def tool(
        self,
        kind: str,
        origin: str,
        run: Callable[[Invocation], Awaitable[Outcome]],
        secrets: Sequence[str] = (),
        identity: Any = None,
    ) -> Tool:
        return Tool(self.spec(kind, identity), self.parameters, origin, run, secrets)

    def without_rules(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(ToolRules.model_fields))

    def with_rules(self, rules: ToolRules) -> Self:
        """Returns a copy with the fields that are set in `rules` overridden. Raises ValueError."""
        return self.checked(self.model_dump() | rules.model_dump(exclude_unset=True))

    def _offered(self) -> dict[str, Any]:
        """The schema without the bound arguments."""
        schema = dict(self.parameters)
        if self.bind:
            schema["properties"] = {name: part for name, part in schema["properties"].items() if name not in self.bind}
            if isinstance(schema.get("required"), list):
                schema["required"] = [name for name in schema["required"] if name not in self.bind]
                if not schema["required"]:
                    del schema["required"]
        return schema
