"""Lists that are read a page at a time."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from errandry.conversation.cursors import bad_cursor
from errandry.formats.jsontext import Json
from errandry.store.database import Database

PAGE_BYTES = 2_000_000
"""A page ends with the item that takes it past this size."""

_BATCH_ROWS = 200
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBERS = re.compile(r"[0-9]{1,9}(-[0-9]{1,9})*")

# An id holds the time at which its row was made, so an index that ends in `id` also serves a range of days.
# `created_at` is read from the clock a moment after the id, and has the last word.
_SINCE = """created_at >= %(since)s::timestamp AT TIME ZONE 'UTC'
    AND id > (SELECT id_at(greatest(%(since)s::timestamp AT TIME ZONE 'UTC' - interval '1 minute', 'epoch')))"""
_UNTIL = """created_at < (%(until)s::date + 1)::timestamp AT TIME ZONE 'UTC'
    AND id < (SELECT id_at(greatest(%(until)s::timestamp AT TIME ZONE 'UTC' + interval '24:01:00', 'epoch')))"""

# Postgres stops reading at the first row that fails a condition on a running count, which it does not for a sum.
# That row has no item, and only tells that there is more.
_WITHIN_SIZE = f"""
    SELECT coalesce(json_agg(json_build_object('key', key, 'item', CASE WHEN past = 0 THEN item END)), '[]') FROM (
        SELECT *, count(*) FILTER (WHERE before > {PAGE_BYTES}) OVER (ROWS UNBOUNDED PRECEDING) AS past FROM (
            SELECT *, sum(octet_length(item::text)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
            FROM ({{}} LIMIT %(limit)s) r) sized) counted
    WHERE past <= 1"""


@dataclass(frozen=True, slots=True)
class Days:
    """A range of days in UTC. Both ends are included."""

    since: date | None = None
    until: date | None = None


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
    shown, has_more = await _read(db, rows, paging.limit, parameters)
    return {"items": [row["item"] for row in shown], "next": str(shown[-1]["key"]) if has_more else None}


async def batches(
    db: Database, source: str, item: str, order: Sequence[str], conversation_id: str
) -> AsyncIterator[list[Json]]:
    """Yields `item` for all of a conversation's rows in `source`, a page at a time. `order` is unique among them."""
    columns, marks = ", ".join(order), ", ".join(f"%({column})s" for column in order)
    # The first comparison lets an index serve an order that spans two tables.
    after_last = f"AND {order[0]} >= %({order[0]})s AND ({columns}) > ({marks})"
    last: Json = {}
    while True:
        rows = f"""SELECT {item} AS item, json_build_array({columns}) AS key FROM {source}
            WHERE conversation_id = %(conversation)s {after_last if last else ""} ORDER BY {columns}"""
        shown, has_more = await _read(db, rows, _BATCH_ROWS, {"conversation": conversation_id, **last})
        if shown:
            yield [row["item"] for row in shown]
        if not has_more:
            return
        last = dict(zip(order, shown[-1]["key"], strict=True))


async def _read(db: Database, rows: str, limit: int, parameters: Mapping[str, object]) -> tuple[list[Json], bool]:
    """The rows of one page, and whether there are more."""
    found = await db.value(_WITHIN_SIZE.format(rows), limit=limit + 1, **parameters)
    shown = [row for row in found[:limit] if row["item"] is not None]
    return shown, len(shown) < len(found)


async def newest_first(
    db: Database,
    table: str,
    view: str,
    filters: Mapping[str, object],
    paging: Paging,
    days: Days | None = None,
    sql_of: Mapping[str, str] = {},
) -> Json:
    """The rows of `table` that were made on `days`, and whose columns equal the `filters` that are not None.

    `sql_of` has the condition for each filter that is not a plain column.
    """
    if paging.after is not None and not is_id(paging.after):
        raise bad_cursor()
    conditions = [sql_of.get(name, f"{name} = %({name})s") for name, value in filters.items() if value is not None]
    days = days or Days()
    bounds = {"id < %(after)s": paging.after, _SINCE: days.since, _UNTIL: days.until}
    where = " AND ".join([*conditions, *(condition for condition, value in bounds.items() if value)])
    rows = f"SELECT {view}(r) AS item, id AS key FROM {table} r WHERE {where} ORDER BY id DESC"
    return await page(db, rows, paging, after=paging.after, since=days.since, until=days.until, **filters)
