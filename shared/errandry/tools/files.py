"""Tools that are declared in `tools/*.json`. Reading them runs no code and needs no secret."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from errandry.conversation.context import ToolSpec
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, listing, validation_diagnostics
from errandry.formats.schema_drafts import required_names
from errandry.settings import Settings
from errandry.tasks.documents.reading import read_document
from errandry.tools.definition import YEAR_S, Definition

VARIABLE = re.compile(r"\$\{(\w+)\}")
PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]*)\}")

_MAX_BYTES = 1_000_000
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = {"connection", "content-length", "idempotency-key", "transfer-encoding"}

Stamps = dict[Path, tuple[int, ...]]


class CallerFile(Definition):
    kind: Literal["caller"]
    timeout_s: float = Field(86400.0, gt=0, le=YEAR_S)


class HttpFile(Definition):
    kind: Literal["http"] = "http"
    url: str
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    query: list[str] = Field([])
    headers: dict[str, str] = Field({})
    signing_secret: str | None = None

    @field_validator("url")
    @classmethod
    def _is_template(cls, url: str) -> str:
        if not re.fullmatch(r"(https?://[^/?#\s]|\$\{\w+\})[^#\s]*", url):
            raise ValueError("must begin with http://, https:// or a ${VARIABLE}, and hold no space or #")
        before_query, _, query = url.partition("?")
        host = before_query.split("://", 1)[-1].partition("/")[0]
        if PLACEHOLDER.search(host) or PLACEHOLDER.search(query):
            raise ValueError("an {argument} may stand only in the path; name query arguments in `query`")
        return url

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name) or not value.isprintable():
                raise ValueError(f"{name!r} is not a header's name with one line of text")
            if name.lower() in _OWN_HEADERS:
                raise ValueError(f"{name} is set by Errandry; remove it")
        return headers

    @field_validator("signing_secret")
    @classmethod
    def _is_variable(cls, secret: str | None) -> str | None:
        if secret is not None and not VARIABLE.fullmatch(secret):
            raise ValueError("must be a ${VARIABLE}, so that the secret stays out of the file")
        return secret

    @model_validator(mode="after")
    def _names_arguments(self) -> Self:
        for name in PLACEHOLDER.findall(self.url):
            if name not in required_names(self.parameters):
                raise ValueError(f"url: {{{name}}} must be listed in parameters.required")
        for name in self.query:
            if name not in self.parameters.get("properties", ()):
                raise ValueError(f"query: {name!r} must be one of parameters.properties")
        return self


ToolFile = HttpFile | CallerFile


def stamp(path: Path) -> tuple[int, ...]:
    """The `stat` values that change when the file is written. Empty if they cannot be read."""
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def stamps(folder: Path, pattern: str) -> Stamps:
    """The stamp of each matching file that has one and is not hidden."""
    paths = (path for path in sorted(folder.glob(pattern)) if not path.name.startswith("."))
    return {path: found for path in paths if (found := stamp(path))}


def read_file(path: Path) -> ToolFile:
    document = read_document(path, _MAX_BYTES)
    kind = document.value.get("kind", "http") if isinstance(document.value, dict) else "http"
    diagnostics = document.diagnostics
    if kind not in ("http", "caller"):
        diagnostics = [
            Diagnostic(("kind",), 'must be "http" or "caller". Python goes in a .py file, and MCP in errandry.toml.')
        ]
    try:
        if not diagnostics:
            return (CallerFile if kind == "caller" else HttpFile).model_validate(document.value)
    except ValidationError as error:
        diagnostics = validation_diagnostics(error, document.value)
    raise ErrandryError("invalid_tool", listing(document.report(diagnostics)))


def read_folder(folder: Path) -> tuple[dict[Path, ToolFile], list[str]]:
    """Returns the valid tool files by path, and the errors of the others."""
    files, problems = {}, []
    for path in stamps(folder, "*.json"):
        try:
            files[path] = read_file(path)
        except ErrandryError as error:
            problems.append(error.detail)
    return files, problems


def with_consent(spec: ToolSpec, settings: Settings) -> ToolSpec:
    """Sets `needs_consent`. Only the operator's settings can waive consent, and only the user's, never staff's."""
    return replace(spec, needs_consent=spec.approver == "staff" or spec.name not in settings.tools.no_consent)


def declared_specs(settings: Settings) -> list[ToolSpec]:
    specs: dict[str, ToolSpec] = {}
    for file in read_folder(settings.tasks_dir / "tools")[0].values():
        if file.name not in settings.tools.builtin:
            specs.setdefault(file.name, with_consent(file.spec(file.kind), settings))
    return list(specs.values())
