"""Lists that are read a page at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from errandry.conversation.cursors import bad_cursor
from errandry.formats.jsontext import Json
from errandry.store.database import Database

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBERS = re.compile(r"[0-9]{1,9}(-[0-9]{1,9})*")


@dataclass(frozen=True, slots=True)
class Paging:
    after: str | None = None
    limit: int = 100

    def numbers(self, count: int) -> list[int]:
        """Parses `after` for a list whose sort key is `count` numbers."""
        if self.after is None:
            return [-1] * count
        if not _NUMBERS.fullmatch(self.after) or self.after.count("-") != count - 1:
            raise bad_cursor()
        return [int(number) for number in self.after.split("-")]


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


async def page(db: Database, rows: str, paging: Paging, /, **parameters: object) -> Json:
    """Returns one page. `rows` is an ordered SELECT with the columns `item` and `key`."""
    found = await db.value(
        f"SELECT coalesce(json_agg(r), '[]') FROM ({rows} LIMIT %(limit)s) r", limit=paging.limit + 1, **parameters
    )
    shown = found[: paging.limit]
    return {"items": [row["item"] for row in shown], "next": str(shown[-1]["key"]) if found[paging.limit :] else None}


async def newest_first(db: Database, table: str, view: str, filters: Mapping[str, object], paging: Paging) -> Json:
    """The rows of `table` whose columns equal the `filters` that are not None."""
    if paging.after is not None and not is_id(paging.after):
        raise bad_cursor()
    conditions = [f"{column} = %({column})s" for column, value in filters.items() if value is not None]
    where = " AND ".join([*conditions, *(["id < %(after)s"] if paging.after else [])])
    rows = f"SELECT {view}(r) AS item, id AS key FROM {table} r WHERE {where} ORDER BY id DESC"
    return await page(db, rows, paging, after=paging.after, **filters)
