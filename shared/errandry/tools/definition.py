"""What every kind of tool declares, checked in one way."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from errandry.schemas import schema_fault
from errandry.situation import ToolSpec
from errandry.text import json_fault

_YEAR_S = 366 * 86400


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, hide_input_in_errors=True)

    name: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$")
    description: str = Field("", max_length=20_000)
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    timeout_s: float = Field(30.0, gt=0, le=_YEAR_S)
    approval_ttl_s: float = Field(86400.0, gt=0, le=_YEAR_S)
    idempotent: bool = False

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, document: Any) -> Any:
        if fault := json_fault(document):
            raise ValueError(f"the definition {fault}")
        return document

    @field_validator("parameters")
    @classmethod
    def _is_schema(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if fault := schema_fault(parameters):
            raise ValueError(fault)
        if parameters.get("type", "object") != "object":
            raise ValueError('must have "type": "object", since arguments have names')
        return parameters

    @classmethod
    def checked(cls, document: Any) -> Self:
        """Raises a ValueError that lists the faults on one line."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise ValueError(faults(error)) from None

    def spec(self, kind: str, identity: Any = None) -> ToolSpec:
        """The fingerprint covers `identity` if it is given, and otherwise every field."""
        covered = json.dumps([kind, self.name, identity or self.model_dump()], sort_keys=True)
        return ToolSpec(
            name=self.name,
            description=self.description,
            parameters=self.parameters,
            kind=kind,
            timeout_s=self.timeout_s,
            approval_ttl_s=self.approval_ttl_s,
            idempotent=self.idempotent,
            fingerprint=hashlib.sha256(covered.encode()).hexdigest()[:32],
        )


def faults(error: ValidationError) -> str:
    lines = []
    for fault in error.errors():
        message = "no such field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        lines.append(": ".join(filter(None, (".".join(map(str, fault["loc"])), message))))
    return "; ".join(lines)
