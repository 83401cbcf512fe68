"""Script files for `errandry scripted-model`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from errandry.conversation.calls import Finish
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, listing, validation_diagnostics
from errandry.tasks.documents.reading import read_document
from errandry.testing.replies import Refusal, Reply

MAX_SCRIPT_BYTES = 5_000_000


class _ScriptedAnswer(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    text: str = ""
    first_token_s: float = Field(0, ge=0)
    finish: Finish | None = "stop"
    cut: bool = False
    status: int | None = Field(None, ge=200, le=599)
    code: str | None = None
    retry_after: float | None = Field(None, ge=0)

    def answer(self, token_s: float) -> Reply | Refusal:
        if self.status:
            return Refusal(self.status, self.text or "The script refuses this call.", self.code, self.retry_after)
        return Reply(self.text, first_token_s=self.first_token_s, token_s=token_s, finish=self.finish, cut=self.cut)


def _as_object(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


class _Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    when: str | None = Field(None, min_length=1)
    replies: list[Annotated[_ScriptedAnswer, BeforeValidator(_as_object)]] = Field(min_length=1)


def read_script(path: Path, token_s: float) -> dict[str | None, list[Reply | Refusal]]:
    """The replies to each trigger. Those under None answer all other calls."""
    document = read_document(path, MAX_SCRIPT_BYTES)
    diagnostics = list(document.diagnostics)
    script: dict[str | None, list[Reply | Refusal]] = {}
    try:
        for index, rule in enumerate(TypeAdapter(list[_Rule]).validate_python(document.value)):
            if rule.when in script:
                diagnostics.append(Diagnostic((index,), "has the same `when` as an earlier rule. Join their replies."))
            script[rule.when] = [written.answer(token_s) for written in rule.replies]
    except ValidationError as error:
        diagnostics += validation_diagnostics(error, document.value)
    if diagnostics:
        raise ErrandryError("invalid_script", listing(document.report(diagnostics)))
    return script
