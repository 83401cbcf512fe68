"""Checks a change to a tenant's own tasks. It runs in a child process, so it loads nothing of the gateway."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import Diagnostic, did_you_mean, listing, quoted
from errandry.formats.jsontext import Json
from errandry.runtime.own_limits import OverBudget, cpu_budget
from errandry.tasks.assistants import unserved_tasks
from errandry.tasks.differences import differences
from errandry.tasks.inheritance import Resolved, Resolver, Source, no_base
from errandry.tasks.loading import base_notice, task_warnings
from errandry.tasks.model import Task, canonical
from errandry.tasks.stored import stored_task, task_rows
from errandry.tasks.trees.checks import misspelt_argument
from errandry.tasks.trees.model import ToolNode

MAX_CHANGE_BYTES = 50_000_000
"""The most text in one change, counting what each task inherits."""
TASK_SECONDS = 2
CHANGE_SECONDS = 60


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
    """Raises `invalid_task` with every task's errors."""
    family, size = _Family(change), 0
    found: dict[Source, Resolved] = {}
    errors: list[str] = []
    for source in family.changing:
        try:
            with cpu_budget(TASK_SECONDS):
                resolved = family.resolve(source)
        except ErrandryError as error:
            errors += error.detail.split("\n")
            continue
        except OverBudget:
            text = f"Checking the task takes more than {TASK_SECONDS} s. Simplify its patterns, schemas and templates."
            raise ErrandryError("invalid_task", listing([source.report(Diagnostic((), text)), *errors])) from None
        if source.base_version is not None and not resolved.base:
            continue  # Its base has not changed.
        if (size := size + len(canonical(resolved.task.document))) > MAX_CHANGE_BYTES:
            detail = f"With what they inherit, these tasks are over {MAX_CHANGE_BYTES:,} bytes. Shorten the bases."
            raise ErrandryError("invalid_task", detail)
        errors += map(source.report, _service_diagnostics(change, resolved))
        found[source] = resolved
    if errors := errors or _assistant_errors(change, found):
        raise ErrandryError("invalid_task", listing(errors))
    return Checked(
        task_rows(found.values()),
        {each.task.name_for_system: warnings(each.task, change.models) for each in found.values()},
        found[change.sources[0]].task if len(change.sources) == 1 else None,
    )


def diffs(rows: str, previous: Mapping[str, str]) -> dict[str, str]:
    """How each task of `Checked.rows` differs from its `previous` document, which is JSON."""
    changed = (row for row in jsontext.loads(rows) if row["name"] in previous)
    return {row["name"]: differences(jsontext.loads(previous[row["name"]]), row["document"]) for row in changed}


def warnings(task: Task, models: Sequence[str]) -> list[str]:
    return task_warnings(task) + [str(each) for each in _unknown_model(models, task)]


def missing_tool(name: str, usable: Iterable[str]) -> Diagnostic:
    fix = did_you_mean(name, usable) or " Ask the operator for the tool, with this tenant in its `tenants`."
    return Diagnostic(("tools",), f"{quoted(name)} is not in service, or not granted to this tenant.{fix}")


def _unknown_model(models: Sequence[str], task: Task) -> list[Diagnostic]:
    if not task.model or task.model in models:
        return []
    fix = did_you_mean(task.model, models) or " Ask the operator for it."
    return [Diagnostic(("model",), f"this gateway's settings have no model named {quoted(task.model)}.{fix}")]


def _service_diagnostics(change: Change, resolved: Resolved) -> Iterable[Diagnostic]:
    """Refuses a tool that the tenant cannot use, without revealing other tools."""
    task, source, tools = resolved.task, resolved.source, change.tools
    yield from (missing_tool(name, tools) for name in task.tool_names if name not in tools)
    for name, node in task.tree.nodes.items() if task.tree else ():
        if isinstance(node, ToolNode) and (misspelt := misspelt_argument(node, tools.get(node.tool, {}))):
            yield Diagnostic(("tree", "nodes", name), misspelt)
    if change.knows_models:
        yield from _unknown_model(change.models, task)
    if task.is_base and not source.stored and source.name in change.served:
        fix = "Add that field, or delete the task of this name first."
        yield Diagnostic((), f"{base_notice(task)} But it is in service now. {fix}")


def _assistant_errors(change: Change, found: Mapping[Source, Resolved]) -> list[str]:
    """An assistant that is sent names only tasks that will be in service after this change."""
    kept = {name: kind for name, kind in change.kinds.items() if not change.prune or kind["in_folder"]}
    served = {name: kind["is_assistant"] for name, kind in kept.items()}
    served |= {each.task.name_for_system: bool(each.task.tasks) for each in found.values() if not each.task.is_base}
    assistants, fix = [name for name in served if served[name]], " Push it first, or with this assistant."
    sent = (found[source] for source in change.sources if found[source].task.tasks)
    return [line for each in sent for line in each.report(unserved_tasks(each.task, served, assistants, fix))]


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
        raise no_base(source, name, did_you_mean(name, others) or " Push it first, or with this task.")
