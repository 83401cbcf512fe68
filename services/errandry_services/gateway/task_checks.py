"""Checks a change to a tenant's own tasks. It runs in a child process, so it loads nothing of the gateway."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from errandry.formats import jsontext
from errandry.formats.diagnostics import MAX_LISTED, Diagnostic, did_you_mean, quoted
from errandry.formats.jsontext import Json
from errandry.runtime.own_limits import OverBudget, cpu_budget
from errandry.tasks.assistants import unserved_tasks
from errandry.tasks.checks import find_warnings, tools_key
from errandry.tasks.differences import differences
from errandry.tasks.display import describe
from errandry.tasks.documents.document import DocumentSyntaxError
from errandry.tasks.documents.reading import parse_text
from errandry.tasks.findings import Finding, InvalidTask
from errandry.tasks.inheritance import Resolved, Resolver, Source, no_base
from errandry.tasks.loading import base_notice
from errandry.tasks.model import Task, canonical
from errandry.tasks.stored import stored_task, task_rows
from errandry.tasks.trees.checks import misspelt_argument
from errandry.tasks.trees.graph import graph
from errandry.tasks.trees.model import ToolNode
from errandry.tasks.validation import MAX_TASK_BYTES

MAX_CHANGE_BYTES = 50_000_000
"""The most text in one change, counting what each task inherits."""
TASK_SECONDS = 2
CHANGE_SECONDS = 60

_PUBLISH_IT = " Check the name, or publish that task first."


@dataclass(frozen=True, slots=True)
class Change:
    """The tasks that are sent, and what the store has around them."""

    sources: Sequence[Source]
    follow: Sequence[str]
    prune: bool
    relatives: str
    names: Sequence[str]
    served: Sequence[str]
    """These three are as in `catalog.Relatives`."""
    tools: Mapping[str, Json]
    kinds: Mapping[str, Json]
    collections: Sequence[str]
    models: Sequence[str]
    knows_models: bool
    """Otherwise only the workers do."""


class Checked(NamedTuple):
    rows: str
    """What `catalog.save_tasks` takes."""
    warnings: dict[str, list[str]]
    task: Task | None
    """The whole task, if only one was sent."""


def check(change: Change) -> Checked:
    """Raises `InvalidTask` with every task's errors."""
    found, errors = _resolve(change)
    if errors:
        raise InvalidTask(errors)
    served = _served_after(change, found)
    return Checked(
        task_rows(found.values()),
        {
            each.task.name_for_system: list(map(str, _change_warnings(each.task, change, served)))
            for each in found.values()
        },
        found[change.sources[0]].task if len(change.sources) == 1 else None,
    )


def preview(change: Change) -> Json:
    """The `resources.TaskCheck` of a change that sends one task. Raises `InvalidTask` if that is not whole."""
    found, errors = _resolve(change)
    if not (resolved := found.get(change.sources[0])):
        raise InvalidTask(errors)
    task = resolved.task
    notice = [Diagnostic((), base_notice(task))] if task.is_base else []
    diagnostics = [*_change_warnings(task, change, _served_after(change, found)), *notice]
    warned = [each for each in resolved.report(diagnostics) if each not in errors]
    return {
        "diagnostics": [_shown("error", each) for each in errors[:MAX_LISTED]]
        + [_shown("warning", each) for each in warned],
        "task": None if errors else describe(task),
        "tree": graph(task.tree) if task.tree else None,
    }


def refused(error: InvalidTask) -> Json:
    """The `resources.TaskCheck` of a text with errors."""
    return {"diagnostics": [_shown("error", finding) for finding in error.findings], "task": None, "tree": None}


def _shown(severity: str, finding: Finding) -> Json:
    if finding.source:  # It stands in a base, or in a task that extends the text.
        return {"severity": severity, "path": [], "message": str(finding), "line": None, "column": None}
    place = {"path": finding.diagnostic.path, "line": finding.line, "column": finding.column}
    return {"severity": severity, "message": finding.diagnostic.text + finding.note, **place}


def text_source(text: str, name: str) -> Source:
    """`name` is the one that it is to be saved under, if that is known. Raises `InvalidTask`."""
    try:
        document = parse_text(text, MAX_TASK_BYTES)
    except DocumentSyntaxError as error:
        unread = Finding(f"line {error.line}: {error}", "", Diagnostic((), str(error)), error.line, error.column)
        raise InvalidTask([unread]) from None
    source = Source("", document.value, document, text=text, default_name=name)
    if name and source.name != name:
        wrong = f"is {quoted(source.name)}, but the task is being saved as {quoted(name)}. Make them the same."
        raise InvalidTask([source.report(Diagnostic(("name_for_system",), wrong))])
    return source


def rendered(document: str) -> str:
    """The text of a task that came as JSON."""
    from errandry.tasks.documents.writing import as_text

    return as_text(jsontext.loads(document))


def _resolve(change: Change) -> tuple[dict[Source, Resolved], list[Finding]]:
    """The tasks that could be made whole, and all errors."""
    family, size = _Family(change), 0
    found: dict[Source, Resolved] = {}
    errors: list[Finding] = []
    for source in family.changing:
        try:
            with cpu_budget(TASK_SECONDS):
                resolved = family.resolve(source)
        except InvalidTask as error:
            errors += error.findings
            continue
        except OverBudget:
            text = f"Checking the task takes more than {TASK_SECONDS} s. Simplify its patterns, schemas and templates."
            raise InvalidTask([source.report(Diagnostic((), text)), *errors]) from None
        if source.base_version is not None and not resolved.base:
            continue  # Its base has not changed.
        if (size := size + len(canonical(resolved.task.document))) > MAX_CHANGE_BYTES:
            detail = f"With what they inherit, these tasks are over {MAX_CHANGE_BYTES:,} bytes. Shorten the bases."
            raise InvalidTask([Finding(detail, "", Diagnostic((), detail))])
        errors += resolved.report(_service_diagnostics(change, resolved))
        found[source] = resolved
    return found, errors or _assistant_errors(change, found)


def diffs(rows: str, previous: Mapping[str, str]) -> dict[str, str]:
    """How each task of `Checked.rows` differs from its `previous` document, which is JSON."""
    changed = (row for row in jsontext.loads(rows) if row["name"] in previous)
    return {row["name"]: differences(jsontext.loads(previous[row["name"]]), row["document"]) for row in changed}


def warnings(task: Task, models: Sequence[str]) -> list[str]:
    return [str(each) for each in _warnings(task, models)]


def _warnings(task: Task, models: Sequence[str]) -> list[Diagnostic]:
    return [*find_warnings(task), *_unknown_model(models, task)]


def _change_warnings(task: Task, change: Change, served: Collection[str]) -> list[Diagnostic]:
    return [*_warnings(task, change.models), *missing_references(task, change.collections, served)]


def missing_references(task: Task, collections: Collection[str], served: Collection[str]) -> Iterator[Diagnostic]:
    """These only warn, since documents and the next task may be pushed afterwards."""
    for index, name in enumerate(task.knowledge):
        if name not in collections:
            fix = did_you_mean(name, collections) or " Upload some, or ask the operator for the collection."
            yield Diagnostic(("knowledge", index), f"{quoted(name)} has no documents for this tenant.{fix}")
    for index, action in enumerate(task.actions):
        if action.task and action.task not in served:
            fix = did_you_mean(action.task, served) or _PUBLISH_IT
            yield Diagnostic(("actions", index, "task"), f"no task is named {quoted(action.task)}.{fix}")


def missing_tool(task: Task, name: str, usable: Iterable[str]) -> Diagnostic:
    fix = did_you_mean(name, usable) or " Ask the operator for the tool, with this tenant in its `tenants`."
    text = f"{quoted(name)} is not in service, or not granted to this tenant.{fix}"
    if name in (listed := [tool.tool_name for tool in task.tools]):
        return Diagnostic((tools_key(task),), text, (listed.index(name),))
    nodes = task.tree.nodes if task.tree else {}
    caller = next(key for key, node in nodes.items() if isinstance(node, ToolNode) and node.tool == name)
    return Diagnostic(("tree",), text, ("nodes", caller, "tool"))


def _unknown_model(models: Sequence[str], task: Task) -> list[Diagnostic]:
    if not task.model or task.model in models:
        return []
    fix = did_you_mean(task.model, models) or " Ask the operator for it."
    return [Diagnostic(("model",), f"this gateway's settings have no model named {quoted(task.model)}.{fix}")]


def _service_diagnostics(change: Change, resolved: Resolved) -> Iterable[Diagnostic]:
    """Refuses a tool that the tenant cannot use, without revealing other tools."""
    task, source, tools = resolved.task, resolved.source, change.tools
    yield from (missing_tool(task, name, tools) for name in task.tool_names if name not in tools)
    for name, node in task.tree.nodes.items() if task.tree else ():
        if isinstance(node, ToolNode) and (misspelt := misspelt_argument(node, tools.get(node.tool, {}))):
            yield Diagnostic(("tree", "nodes", name), misspelt)
    if change.knows_models:
        yield from _unknown_model(change.models, task)
    if task.is_base and not source.stored and source.name in change.served:
        fix = "Add that field, or delete the task of this name first."
        yield Diagnostic((), f"{base_notice(task)} But it is in service now. {fix}")


def _served_after(change: Change, found: Mapping[Source, Resolved]) -> dict[str, bool]:
    """The tasks that will be in service, and whether each is an assistant."""
    kept = {name: kind for name, kind in change.kinds.items() if not change.prune or kind["in_folder"]}
    served = {name: kind["is_assistant"] for name, kind in kept.items()}
    return served | {
        each.task.name_for_system: bool(each.task.tasks) for each in found.values() if not each.task.is_base
    }


def _assistant_errors(change: Change, found: Mapping[Source, Resolved]) -> list[Finding]:
    """An assistant that is sent names only tasks that will be in service after this change."""
    served = _served_after(change, found)
    assistants = [name for name in served if served[name]]
    sent = (found[source] for source in change.sources if found[source].task.tasks)
    return [line for each in sent for line in each.report(unserved_tasks(each.task, served, assistants, _PUBLISH_IT))]


class _Family(Resolver):
    """The tasks that are sent, and the stored ones above and below them."""

    def __init__(self, change: Change) -> None:
        super().__init__()
        self._own = {source.name: source for source in change.sources}
        self._folder: dict[str, Source] = {}
        self._names, self._pruned = change.names, set()
        self.changing = list(change.sources)
        for row in jsontext.loads(change.relatives):
            name, task = row["name"], stored_task(row)
            if not row["own"]:
                self._folder[name] = Source(quoted(name), None, stored=task)
            elif name in self._own:
                continue
            elif change.prune:
                self._pruned.add(name)
            elif row["source"] and (row["is_below"] or name in change.follow):
                self._own[name] = Source(
                    quoted(name), row["source"], stored=task, base_version=row["base_version"] or ""
                )
                self.changing.append(self._own[name])
            else:
                self._own[name] = Source(quoted(name), row["source"], stored=task)

    def scopes(self, source: Source) -> Iterable[Mapping[str, Source]]:
        return self._own, self._folder

    def unknown_base(self, source: Source, name: str, known: Iterable[str]) -> Source:
        if name in self._pruned:
            raise no_base(source, name, " The gateway has one, but pruning would delete it. Push it too.")
        others = (other for other in (*known, *self._names) if other != source.name)
        raise no_base(source, name, did_you_mean(name, others) or _PUBLISH_IT)
