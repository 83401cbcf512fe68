"""Follows `extends`, to make a whole task of what was written. Each error names the place where its cause stands."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, Place, did_you_mean, quoted
from errandry.tasks.documents.document import Document
from errandry.tasks.findings import Finding, InvalidTask
from errandry.tasks.merging import INSTRUCTIONS, NEVER_INHERITED, Merged, Origin, is_empty, merge, origin
from errandry.tasks.model import Base, Task
from errandry.tasks.validation import validate

MAX_BASES = 10
"""The longest chain of bases above a task."""


@dataclass(frozen=True, eq=False)
class Source:
    """A task or a base as it was written. `label` names it in errors, unless it is the only one."""

    label: str
    value: Any
    document: Document | None = None
    error: ErrandryError | None = None
    """Why its file could not be read."""
    stored: Task | None = None
    """The whole task, if it was made earlier. It stands, unless `base_version` is set and is no longer its base's."""
    base_version: str | None = None
    text: str | None = None
    """To be kept in its history. With None, a task that has not changed keeps the text that it has."""
    default_name: str = ""
    """For one that gives no name: that of its file, or the one that it is saved under."""

    @property
    def name(self) -> str:
        return self._name_in("name_for_system") or _normal(self.default_name)

    @property
    def extends(self) -> str | None:
        return self._name_in("extends")

    def report(self, diagnostic: Diagnostic, label: str = "") -> Finding:
        if document := self.document:
            line, column = document.line(diagnostic.path), document.column(diagnostic.path)
            return Finding(document.report([diagnostic], label)[0], self.label, diagnostic, line, column)
        wording = f"{self.label}: {label}{diagnostic}" if self.label else f"{label}{diagnostic}"
        return Finding(wording, self.label, diagnostic)

    def _name_in(self, key: str) -> str | None:
        name = self.value.get(key) if isinstance(self.value, dict) else None
        return _normal(str(name)) or None if not isinstance(name, dict | list | bool | None) else None


@dataclass(frozen=True, slots=True)
class Resolved:
    """A whole task, and where its parts were written."""

    task: Task
    source: Source
    base: "Resolved | None" = None
    origins: dict[Place, Origin] = field(default_factory=dict)

    def report(self, diagnostics: Iterable[Diagnostic], label: str = "") -> list[Finding]:
        return _report(self.source, self.base, self.origins, diagnostics, label)


class Resolver(ABC):
    """Resolves each source once."""

    def __init__(self) -> None:
        self._resolved: dict[Source, Resolved | ErrandryError] = {}
        self._earlier: Mapping[Source, Resolved | ErrandryError] = {}

    def remember(self, earlier: "Resolver") -> None:
        """Keeps each task that `earlier` made, while its source is the same object and its base is unchanged."""
        self._earlier = earlier._resolved  # noqa: SLF001

    @abstractmethod
    def scopes(self, source: Source) -> Iterable[Mapping[str, Source]]:
        """The sources that `source` may extend, by name, with the nearest first."""

    def unknown_base(self, source: Source, name: str, known: Iterable[str]) -> Source:
        """Raises `invalid_task`, unless a subclass has another place to look."""
        raise no_base(
            source, name, did_you_mean(name, known) or " Put its file beside this one, or in the tasks folder."
        )

    def resolve(self, source: Source) -> Resolved:
        """Raises `invalid_task`."""
        if source not in self._resolved:
            try:
                self._resolved[source] = self._resolve(source)
            except ErrandryError as error:
                self._resolved[source] = error
        if isinstance(found := self._resolved[source], ErrandryError):
            raise found
        return found

    def _resolve(self, source: Source) -> Resolved:
        if source.error:
            raise source.error
        if source.stored and source.base_version is None:
            return Resolved(source.stored, source)
        base = self._base(source)
        if source.stored and base and base.task.version == source.base_version:
            return Resolved(source.stored, source)
        earlier = self._earlier.get(source)
        # Whether a file is a base also depends on the files that extend it.
        if (
            isinstance(earlier, Resolved)
            and not earlier.task.is_base
            and (earlier.base and earlier.base.task) == (base and base.task)
        ):
            return replace(earlier, base=base)
        value, origins = merge(base.task.document, source.value) if base else Merged(source.value, {})
        numerals, reading_errors = (
            (source.document.numerals, source.document.diagnostics) if source.document else ({}, [])
        )
        numerals = _moved(numerals, origins)
        missing_parts = _count_missing_parts(value)
        must_be_base = bool(missing_parts) and (isinstance(source.stored, Base) or self._is_extended(source))
        task = None
        if must_be_base or (missing_parts == 2 and value.keys() - NEVER_INHERITED):
            task, diagnostics = validate({"name_for_system": source.name or None} | value, numerals, Base)
        if not (task or must_be_base):  # A faulty file that nothing extends was more likely meant as a task.
            task, diagnostics = validate(value, numerals)
        if task is None or reading_errors:
            places = {diagnostic.place for diagnostic in reading_errors}
            diagnostics = [each for each in diagnostics if origin(origins, each.place).place not in places]
            raise InvalidTask(_report(source, base, origins, diagnostics, "", reading_errors))
        return Resolved(task, source, base, origins)

    def _base(self, source: Source) -> Resolved | None:
        if not (name := source.extends):
            return None
        self._check_chain(source)
        known = (other for scope in self.scopes(source) for other in scope if other != source.name)
        base = self._find_base(source) or self.unknown_base(source, name, known)
        try:
            return self.resolve(base)
        except ErrandryError as error:
            first = error.detail.partition("\n")[0]
            raise _error(source, f"{quoted(name)} has an error. Fix that first: {first}") from None

    def _find_base(self, source: Source) -> Source | None:
        """A task that extends its own name means the one that it hides, if there is one."""
        if not (name := source.extends):
            return None
        for scope in self.scopes(source):
            if scope.get(name, source) is not source:
                return scope[name]
        return None

    def _check_chain(self, source: Source) -> None:
        chain = [source]
        while (base := self._find_base(chain[-1])) and base not in chain:
            chain.append(base)
        if base:
            circle = " extends ".join(each.label or quoted(each.name) for each in (*chain[chain.index(base) :], base))
            raise _error(source, f"leads in a circle: {circle}. Remove one `extends`.")
        if len(chain) - 1 > MAX_BASES:
            raise _error(source, f"leads through more than {MAX_BASES} bases. Join some of them.")

    def _is_extended(self, source: Source) -> bool:
        others = (other for scope in self.scopes(source) for other in scope.values())
        return any(other.extends == source.name and other is not source for other in others)


def no_base(source: Source, name: str, fix: str) -> ErrandryError:
    if name == source.name:
        return _error(source, "leads in a circle: the task extends itself. Name another task, or remove it.")
    return _error(source, f"no task is named {quoted(name)}.{fix}")


def _error(source: Source, text: str) -> ErrandryError:
    return InvalidTask([source.report(Diagnostic(("extends",), text))])


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _count_missing_parts(value: Any) -> int:
    """Of the two that a whole task has: a definition, and an instruction, a tree or steps."""
    if not isinstance(value, dict):
        return 0
    return is_empty(value.get("definition_for_system")) + all(is_empty(value.get(name)) for name in INSTRUCTIONS)


def _moved(numerals: Mapping[Place, str], origins: dict[Place, Origin]) -> dict[Place, str]:
    """The task's own numerals, at their places in the merged document."""
    moves = {written.place: place for place, written in origins.items() if not written.inherited}
    return {(*moves.get(place[:2], place[:2]), *place[2:]): numeral for place, numeral in numerals.items()}


def _report(
    source: Source,
    base: Resolved | None,
    origins: dict[Place, Origin],
    diagnostics: Iterable[Diagnostic],
    label: str,
    reading_errors: Iterable[Diagnostic] = (),
) -> list[Finding]:
    """`diagnostics` have places in the merged document, and `reading_errors` in the source's own."""
    own, inherited = list(reading_errors), []
    for diagnostic in diagnostics:
        is_inherited, place = origin(origins, diagnostic.path)
        above = base
        if not (is_inherited and above):
            own.append(diagnostic.moved(place))
            continue
        while above.base and (further := origin(above.origins, place)).inherited:
            above, place = above.base, further.place
        found = above.source.report(diagnostic.moved(origin(above.origins, place).place), label)
        inherited.append(replace(found, note=f" (Inherited by {source.label or quoted(source.name)}.)"))
    return sorted((source.report(diagnostic, label) for diagnostic in own), key=lambda each: each.line or 0) + inherited
