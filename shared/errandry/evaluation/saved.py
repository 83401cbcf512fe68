"""A case that is saved by itself, away from any file. A child process imports this, so it loads no model's code."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from errandry.errors import ErrandryError
from errandry.evaluation.case_checks import fit_diagnostics
from errandry.evaluation.case_yaml import as_yaml
from errandry.evaluation.cases import read_cases
from errandry.evaluation.model import Case, Member
from errandry.formats import budgets, jsontext
from errandry.formats.diagnostics import listing
from errandry.formats.jsontext import Json
from errandry.tasks.documents.document import DocumentSyntaxError
from errandry.tasks.documents.reading import parse_text

MAX_CASE_BYTES = 200_000
MAX_MESSAGES = 500

_QUICK_ITEMS = 30


class SavedCase(NamedTuple):
    name: str
    text: str
    content: str
    """JSON, on one line."""


def from_text(text: str) -> SavedCase:
    """`text` is a file of cases that holds one. Raises `invalid_case`, with a line for each error."""
    return _read(text, with_lines=True)


def from_content(content: Json) -> SavedCase:
    """Raises `invalid_case`."""
    if len(jsontext.dumps(content)) > MAX_CASE_BYTES:
        raise _too_large()
    return _read(as_yaml(content), with_lines=False)


def _read(text: str, with_lines: bool) -> SavedCase:
    def refusal(*faults: tuple[int, str]) -> ErrandryError:
        lines = (f"Line {line}: {fault}" if with_lines else fault for line, fault in sorted(faults))
        return ErrandryError("invalid_case", listing(lines))

    if len(text.encode()) > MAX_CASE_BYTES:
        raise _too_large()
    try:
        document = replace(parse_text(text, MAX_CASE_BYTES), path=Path("case.yaml"))
    except DocumentSyntaxError as error:
        raise refusal((error.line, str(error))) from None
    if not isinstance(document.value, list) or len(document.value) != 1:
        raise refusal((1, "Write one case, as a list's only item. It begins with `- id:`."))
    cases, values, diagnostics = read_cases(document)
    if diagnostics:
        raise refusal(*((document.line(each.place), str(replace(each, place=each.place[1:]))) for each in diagnostics))
    content = jsontext.dumps(values[0] | {"id": cases[0].id})
    if len(content) > MAX_CASE_BYTES or len(cases[0].messages) > MAX_MESSAGES:
        raise _too_large()
    return SavedCase(cases[0].id, text, content.decode())


@budgets.budgeted
def fitted(content: Json, own: Member, members: Mapping[str, Member]) -> Case:
    """Raises `invalid_case` with all that does not fit the task."""
    budgets.expect_walk(content)
    case = Case.model_validate(content)
    expected = case.expect
    # Each name that the task lacks is compared with all that it has.
    names = (expected.path, expected.missing, expected.facts, expected.data)
    budgets.expect(sum(len(each or ()) for each in names) // _QUICK_ITEMS)
    if diagnostics := list(fit_diagnostics(case, own, members)):
        raise ErrandryError("invalid_case", listing(diagnostics))
    return case


def _too_large() -> ErrandryError:
    limits = f"{MAX_CASE_BYTES:,} bytes and {MAX_MESSAGES} messages"
    return ErrandryError("invalid_case", f"A case has {limits} at most. Shorten it, or choose an earlier turn.")
