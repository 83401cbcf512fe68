"""Changes a tenant's own tasks, all or none, together with those that extend them."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, did_you_mean, listing, quoted
from errandry.formats.jsontext import Json
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.store import Database, IdempotencyKey, Refused, catalog
from errandry.tasks.assistants import unserved_tasks
from errandry.tasks.inheritance import Resolved, Resolver, Source, no_base
from errandry.tasks.loading import base_notice
from errandry.tasks.model import Task, canonical
from errandry.tasks.trees.checks import misspelt_argument
from errandry.tasks.trees.model import ToolNode

MAX_CHANGE_BYTES = 50_000_000
"""The most text in one change, counting what each task inherits."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Publisher:
    db: Database
    settings: Settings
    tenant: str

    async def publish(
        self,
        sources: Sequence[Source],
        idempotency: IdempotencyKey | None = None,
        *,
        follow: Sequence[str] = (),
        replace: bool = True,
        prune: bool = False,
        dry_run: bool = False,
    ) -> tuple[dict[str, Task], list[Json]]:
        """Returns the whole tasks by name, and the changes. Raises `invalid_task` with every task's errors.

        `follow` names stored tasks that are to take up their base's present version.
        """
        names = [source.name for source in sources]
        if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
            raise ErrandryError("invalid_task", f"{quoted(twice)}: is the name of two tasks. Rename one.")
        bases = [source.extends for source in sources if source.extends]
        while True:  # Another change to the same tasks' bases came in between only if it was committed, so this ends.
            relatives = await catalog.relatives(self.db, self.tenant, [*names, *follow], [*bases, *follow])
            family = _Family(sources, relatives, follow, prune)
            tools = await catalog.granted_tools(self.db, self.tenant)
            resolved = await asyncio.to_thread(self._servable, family, tools)
            await self._check_assistants([each for each in resolved if each.source in sources], resolved, prune)
            try:
                changes = await catalog.save_tasks(
                    self.db,
                    self.tenant,
                    resolved,
                    relatives,
                    idempotency,
                    replace=replace,
                    prune=prune,
                    dry_run=dry_run,
                )
            except Refused as refusal:
                if refusal.code != "relatives_changed":
                    raise
            else:
                return {each.task.name_for_system: each.task for each in resolved}, changes

    async def _check_assistants(self, sent: Sequence[Resolved], changing: Sequence[Resolved], prune: bool) -> None:
        """An assistant that is sent names only tasks that will be in service after this change."""
        if not any(each.task.tasks for each in sent):
            return
        kinds = await catalog.kinds(self.db, self.tenant)
        served = {name: kind["is_assistant"] for name, kind in kinds.items() if not prune or kind["in_folder"]}
        served |= {each.task.name_for_system: bool(each.task.tasks) for each in changing if not each.task.is_base}
        assistants, fix = [name for name in served if served[name]], " Push it first, or with this assistant."
        errors = [line for each in sent for line in each.report(unserved_tasks(each.task, served, assistants, fix))]
        if errors:
            raise ErrandryError("invalid_task", listing(errors))

    def _servable(self, family: "_Family", tools: Mapping[str, Json]) -> list[Resolved]:
        found, errors, size = [], [], 0
        for source in family.changing:
            try:
                resolved = family.resolve(source)
            except ErrandryError as error:
                errors += error.detail.split("\n")
                continue
            if source.base_version is not None and not resolved.base:
                continue  # Its base has not changed.
            if (size := size + len(canonical(resolved.task.document))) > MAX_CHANGE_BYTES:
                detail = f"With what they inherit, these tasks are over {MAX_CHANGE_BYTES:,} bytes. Shorten the bases."
                raise ErrandryError("invalid_task", detail)
            diagnostics = [*_tool_diagnostics(resolved.task, tools)]
            if self.settings.profiles:  # Otherwise only the workers know the models.
                diagnostics += unknown_model(self.settings, resolved.task)
            if resolved.task.is_base and not source.stored and source.name in family.served:
                fix = "Add that field, or delete the task of this name first."
                diagnostics.append(Diagnostic((), f"{base_notice(resolved.task)} But it is in service now. {fix}"))
            errors += [source.report(diagnostic) for diagnostic in diagnostics]
            found.append(resolved)
        if errors:
            raise ErrandryError("invalid_task", listing(errors))
        return found


class _Family(Resolver):
    """The tasks that are sent, and the stored ones above and below them."""

    def __init__(
        self, sent: Sequence[Source], relatives: catalog.Relatives, follow: Sequence[str], prune: bool
    ) -> None:
        super().__init__()
        self._own = {source.name: source for source in sent}
        self._folder: dict[str, Source] = {}
        self._names, self._pruned = relatives.names, set()
        self.changing, self.served = list(sent), relatives.served
        for row in relatives.rows:
            name, task = row["name"], catalog.stored_task(row)
            if not row["own"]:
                self._folder[name] = Source(quoted(name), None, stored=task)
            elif name in self._own:
                continue
            elif prune:
                self._pruned.add(name)
            elif row["source"] and (row["is_below"] or name in follow):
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


async def follow_bases(db: Database, settings: Settings, tenant: str | None = None) -> None:
    """Brings tasks up to date whose base is in the tasks folder, and has changed or has just been uncovered."""
    for behind in await catalog.behind_their_bases(db, tenant):
        try:
            await Publisher(db, settings, behind["tenant"]).publish([], follow=[behind["name"]])
        except ErrandryError as error:
            if error.code != "invalid_task":
                raise
            logger.error("A task of the tenant %s cannot follow its base.\n%s", behind["tenant"], error.detail)


def missing_tool(name: str, usable: Iterable[str]) -> Diagnostic:
    fix = did_you_mean(name, usable) or " Ask the operator for the tool, with this tenant in its `tenants`."
    return Diagnostic(("tools",), f"{quoted(name)} is not in service, or not granted to this tenant.{fix}")


def unknown_model(settings: Settings, task: Task) -> list[Diagnostic]:
    models = [DEFAULT_MODEL, *settings.models]
    if not task.model or task.model in models:
        return []
    fix = did_you_mean(task.model, models) or " Ask the operator for it."
    return [Diagnostic(("model",), f"this gateway's settings have no model named {quoted(task.model)}.{fix}")]


def _tool_diagnostics(task: Task, tools: Mapping[str, Json]) -> Iterable[Diagnostic]:
    """Refuses a tool that the tenant cannot use, without revealing other tools."""
    yield from (missing_tool(name, tools) for name in task.tool_names if name not in tools)
    for name, node in task.tree.nodes.items() if task.tree else ():
        if isinstance(node, ToolNode) and (misspelt := misspelt_argument(node, tools.get(node.tool, {}))):
            yield Diagnostic(("tree", "nodes", name), misspelt)
