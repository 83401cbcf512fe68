"""Reads a file of cases."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from errandry.conversation.context import ToolSpec
from errandry.errors import ErrandryError
from errandry.evaluation.case_checks import case_diagnostics, fit_diagnostics
from errandry.evaluation.model import Case, Member
from errandry.evaluation.tool_results import with_json_results
from errandry.formats.diagnostics import Diagnostic, listing, storage_diagnostics, validation_diagnostics
from errandry.tasks.documents.document import Document
from errandry.tasks.documents.reading import read_document, read_json_lines
from errandry.tasks.documents.strictness import coercion_diagnostics
from errandry.tasks.model import Task

MAX_CASES_BYTES = 10_000_000
SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


class ReadCases(NamedTuple):
    cases: list[Case]
    values: Any
    """The same as JSON, with their `x-` fields."""
    diagnostics: list[Diagnostic]


def load_cases(
    path: Path, task: Task, tools: Sequence[ToolSpec] = (), members: Mapping[str, Member] = {}
) -> list[Case]:
    """Reads a list of cases in JSON or YAML, or one case a line. Raises `invalid_cases`."""
    document, read = read_cases_file(path)
    diagnostics = read.diagnostics + [
        Diagnostic((index, *diagnostic.place), diagnostic.text)
        for index, case in enumerate(read.cases)
        for diagnostic in fit_diagnostics(case, Member(task, tools), members)
    ]
    if diagnostics:
        raise ErrandryError("invalid_cases", listing(document.report(diagnostics)))
    return read.cases


def read_cases_file(path: Path) -> tuple[Document, ReadCases]:
    document = (read_json_lines if path.suffix.lower() == ".jsonl" else read_document)(path, MAX_CASES_BYTES)
    return document, read_cases(document)


def read_cases(document: Document) -> ReadCases:
    """Validates the cases, apart from whether they fit a task."""
    diagnostics = document.diagnostics + storage_diagnostics(document.value)
    value = document.value if diagnostics else with_json_results(document)
    try:
        cases = TypeAdapter(Annotated[list[Case], Field(min_length=1)]).validate_python(value)
    except ValidationError as error:
        return ReadCases([], value, diagnostics + validation_diagnostics(error, value))
    diagnostics += coercion_diagnostics(cases, value, document.numerals)
    return ReadCases(list(cases), value, [*diagnostics, *case_diagnostics(cases)])
