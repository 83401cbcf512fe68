"""What every kind of tool declares, checked in one way."""

import hashlib
import json
import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from errandry.faults import validation_faults
from errandry.schemas import schema_fault
from errandry.situation import ToolSpec
from errandry.text import json_fault

MAX_DESCRIPTION_CHARS = 20_000
YEAR_S = 366 * 86400


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, hide_input_in_errors=True)

    name: str
    description: str = Field("", max_length=MAX_DESCRIPTION_CHARS)
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    timeout_s: float = Field(30.0, gt=0, le=YEAR_S)
    approval_ttl_s: float = Field(86400.0, gt=0, le=YEAR_S)
    idempotent: bool = False

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, document: Any) -> Any:
        if fault := json_fault(document):
            raise ValueError(f"the definition {fault}")
        return document

    @field_validator("name")
    @classmethod
    def _is_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,127}", name, re.ASCII):
            raise ValueError("must be 1 to 128 ASCII letters, digits, _, . or -.")
        return name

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
            raise ValueError(" ".join(map(str, validation_faults(error, document)))) from None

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
