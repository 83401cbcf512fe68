"""Changes a tenant's own tasks, all or none, together with those that extend them."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.runtime.isolation import Isolation, Share
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.store import Database, IdempotencyKey, Refused, catalog, knowledge
from errandry.tasks.inheritance import Source
from errandry_services.gateway.task_checks import CHANGE_SECONDS, Change, Checked, check, preview

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Publisher:
    db: Database
    settings: Settings
    tenant: str
    share: Share
    key_name: str | None = None

    async def check(self, sources: Sequence[Source]) -> Checked:
        """Checks them as `publish` does, and stores nothing."""
        _, change = await self._change(sources)
        return await self.share.in_child(check, change, seconds=CHANGE_SECONDS)

    async def preview(self, source: Source) -> Json:
        """The same, but it returns a `resources.TaskCheck`."""
        _, change = await self._change([source])
        return await self.share.in_child(preview, change, seconds=CHANGE_SECONDS)

    async def publish(
        self,
        sources: Sequence[Source],
        idempotency: IdempotencyKey | None = None,
        *,
        follow: Sequence[str] = (),
        replace: bool = True,
        prune: bool = False,
        dry_run: bool = False,
        base_revisions: Mapping[str, str | None] = {},
    ) -> tuple[Checked, list[Json]]:
        """Returns what was checked, and the changes. Raises `invalid_task` with every task's errors.

        `follow` names stored tasks that are to take up their base's present version. It refuses with `stale_task`
        unless each task in `base_revisions` has that revision, where None stands for no task.
        """
        names = [source.name for source in sources]
        if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
            raise ErrandryError("invalid_task", f"{quoted(twice)}: is the name of two tasks. Rename one.")
        while True:  # Another change to the same tasks' bases came in between only if it was committed, so this ends.
            relatives, change = await self._change(sources, follow, prune)
            checked = await self.share.in_child(check, change, seconds=CHANGE_SECONDS)
            try:
                changes = await catalog.save_tasks(
                    self.db,
                    self.tenant,
                    checked.rows,
                    relatives,
                    idempotency,
                    replace=replace,
                    prune=prune,
                    dry_run=dry_run,
                    base_revisions=base_revisions,
                    saved_by=self.key_name,
                )
            except Refused as refusal:
                if refusal.code != "relatives_changed":
                    raise
            else:
                return checked, changes

    async def _change(
        self, sources: Sequence[Source], follow: Sequence[str] = (), prune: bool = False
    ) -> tuple[catalog.Relatives, Change]:
        names, bases = [each.name for each in sources], [each.extends for each in sources if each.extends]
        relatives = await catalog.relatives(self.db, self.tenant, [*names, *follow], [*bases, *follow])
        return relatives, Change(
            sources,
            follow,
            prune,
            relatives.rows,
            relatives.names,
            relatives.served,
            tools=await catalog.granted_tools(self.db, self.tenant),
            kinds=await catalog.kinds(self.db, self.tenant),
            collections=await knowledge.collection_names(self.db, self.tenant),
            models=model_names(self.settings),
            knows_models=bool(self.settings.profiles),
        )


def model_names(settings: Settings) -> list[str]:
    return [DEFAULT_MODEL, *settings.models]


async def follow_bases(db: Database, settings: Settings, isolation: Isolation, tenant: str | None = None) -> None:
    """Brings tasks up to date whose base is in the tasks folder, and has changed or has just been uncovered."""
    for behind in await catalog.behind_their_bases(db, tenant):
        publisher = Publisher(db, settings, behind["tenant"], isolation.share(behind["tenant"]))
        try:
            await publisher.publish([], follow=[behind["name"]])
        except ErrandryError as error:
            if error.code not in ("invalid_task", "too_costly"):
                raise
            logger.error("A task of the tenant %s cannot follow its base.\n%s", behind["tenant"], error.detail)
