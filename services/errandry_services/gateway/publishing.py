"""Changes a tenant's own tasks, all or none, together with those that extend them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry.runtime.isolation import Isolation, Share
from errandry.settings import Settings
from errandry.settings.root import DEFAULT_MODEL
from errandry.store import Database, IdempotencyKey, Refused, catalog
from errandry.tasks.inheritance import Source
from errandry_services.gateway.task_checks import CHANGE_SECONDS, Change, Checked, check

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Publisher:
    db: Database
    settings: Settings
    tenant: str
    share: Share

    async def publish(
        self,
        sources: Sequence[Source],
        idempotency: IdempotencyKey | None = None,
        *,
        follow: Sequence[str] = (),
        replace: bool = True,
        prune: bool = False,
        dry_run: bool = False,
    ) -> tuple[Checked, list[Json]]:
        """Returns what was checked, and the changes. Raises `invalid_task` with every task's errors.

        `follow` names stored tasks that are to take up their base's present version.
        """
        names = [source.name for source in sources]
        if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
            raise ErrandryError("invalid_task", f"{quoted(twice)}: is the name of two tasks. Rename one.")
        bases = [source.extends for source in sources if source.extends]
        while True:  # Another change to the same tasks' bases came in between only if it was committed, so this ends.
            relatives = await catalog.relatives(self.db, self.tenant, [*names, *follow], [*bases, *follow])
            change = Change(
                sources,
                follow,
                prune,
                relatives.rows,
                relatives.names,
                relatives.served,
                tools=await catalog.granted_tools(self.db, self.tenant),
                kinds=await catalog.kinds(self.db, self.tenant),
                models=model_names(self.settings),
                knows_models=bool(self.settings.profiles),
            )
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
                )
            except Refused as refusal:
                if refusal.code != "relatives_changed":
                    raise
            else:
                return checked, changes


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
