"""Conversations as a team's inbox lists, searches and counts them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from errandry.conversation.cursors import bad_cursor
from errandry.formats.jsontext import Json
from errandry.store import conversations
from errandry.store.database import Database, IdempotencyKey
from errandry.store.pages import Paging, is_id, page

State = Literal["attention", "consent", "unknown_outcome", "failed", "rated_down", "paused", "all"]

MAX_COUNTED = 1000
_MAX_COUNTED_CALLS = 3 * MAX_COUNTED
"""More than the threads that are counted, since one thread may have several open calls."""
MAX_SEARCHED = 10_000
"""How many threads one request looks through, for a text or for metadata."""

_OTHER_FORMS = {"\u03c3": "\u03c2", "i": "\u0130\u0131"}
"""Letters with forms that `upper` and `lower` do not lead to: Greek's final sigma, and Turkish's two kinds of i."""

_CURSOR = re.compile(r"([01])_([0-9]{1,16})_(.*)")
_KEY = "concat_ws('_', is_named::int, (extract(epoch FROM r.updated_at) * 1000000)::bigint, id)"
_AFTER = "active_hour <= %(last_time)s AND (updated_at, id) < (%(last_time)s, %(last_id)s::uuid)"
_ORDER = "ORDER BY active_hour DESC, updated_at DESC, id DESC"
_LISTED = "tenant = %(tenant)s AND NOT trial"

# With an array, Postgres looks up these few rows. With a join, it might walk all conversations in search of them.
_HAS_CALL = """id = ANY (ARRAY(
    SELECT conversation_id FROM approvals WHERE tenant = %(tenant)s AND status IN ({}) LIMIT %(most_calls)s::int))"""
# A state is the union of its conditions. Each has an index, but no index serves them joined by OR.
_STATES: dict[State, tuple[str, ...]] = {
    "attention": (
        "(paused OR failed_turn_id IS NOT NULL OR rated_down_turn_id IS NOT NULL)",
        _HAS_CALL.format("'pending', 'unknown'"),
    ),
    "consent": (_HAS_CALL.format("'pending'"),),
    "unknown_outcome": (_HAS_CALL.format("'unknown'"),),
    "failed": ("failed_turn_id IS NOT NULL",),
    "rated_down": ("rated_down_turn_id IS NOT NULL",),
    "paused": ("paused",),
    "all": ("true",),
}

_IS_NAMED = """(user_id = %(text)s OR external_id = %(text)s OR id = %(id)s::uuid
    OR id = (SELECT conversation_id FROM turns WHERE id = %(id)s::uuid))"""
_SEARCHED_COLUMNS = """id, active_hour, updated_at, user_profile ->> 'name' AS user_name, user_id, external_id, task,
    current_task, metadata, failed_turn_id, rated_down_turn_id"""
_SHOWS_TEXT = """(task = ANY (%(titled)s::text[])
    OR concat_ws(chr(1), user_name, user_id, external_id, task, right(id::text, 8)) ~ %(pattern)s
    OR (SELECT text FROM last_words(r.id)) ~ %(pattern)s
    OR (SELECT title FROM draft_title(r.id, coalesce(r.current_task, r.task))) ~ %(pattern)s
    OR failed_turn_id IS NOT NULL AND (SELECT concat_ws(chr(1), error ->> 'code', error ->> 'detail')
                                       FROM turns WHERE id = failed_turn_id) ~ %(pattern)s
    OR rated_down_turn_id IS NOT NULL AND (SELECT comment FROM turns WHERE id = rated_down_turn_id) ~ %(pattern)s
    OR id IN (SELECT conversation_id FROM approvals
              WHERE tenant = %(tenant)s AND status IN ('pending', 'unknown') AND tool ~ %(pattern)s))"""


@dataclass(frozen=True, slots=True)
class Filters:
    state: State = "all"
    task: str | None = None
    user_id: str | None = None
    metadata: Json | None = None
    text: str = ""
    titled: tuple[str, ...] = ()
    """The tasks whose titles have `text`."""


def pattern_of(text: str) -> str:
    """Finds `text` in any letter case, in Postgres and in Python. A database's own locale may know only ASCII's.

    A space also finds an underscore, since the names of tasks and tools are shown as words.
    """

    def in_any_case(char: str) -> str:
        forms = {char, char.lower()[0], char.upper(), char.upper().lower(), *_OTHER_FORMS.get(char.lower(), "")}
        single = sorted(form for form in forms if len(form) == 1)
        return f"[{''.join(single)}]" if len(single) > 1 else re.escape(char)

    return r"(?:[\s\u00a0]+|_)".join("".join(map(in_any_case, word)) for word in text.split())


async def find(db: Database, tenant: str, filters: Filters, paging: Paging) -> Json:
    """The threads that have `text` as a whole id come first. Each has `serving_version` in place of `task_title`."""
    was_named, last_time, last_id = _place(paging.after)
    exact = {"task": filters.task, "user_id": filters.user_id}
    listed = [_LISTED, *(f"{name} = %({name})s" for name, value in exact.items() if value is not None)]
    after = [_AFTER] if last_id else []
    tests = ["metadata @> %(metadata)s::jsonb"] if filters.metadata else []
    parts = []
    if filters.text:
        if was_named:
            parts.append(_first(filters.state, [*listed, *after, *tests, _IS_NAMED], is_named=True))
            after = []
        tests += [f"{_IS_NAMED} IS NOT TRUE", _SHOWS_TEXT]
    others = [*listed, *after]
    parts.append(_search(filters.state, others, tests) if tests else _first(filters.state, others, is_named=False))
    rows = f"""SELECT CASE WHEN is_found THEN thread_view(c) WHEN NOT is_found THEN '{{}}' END AS item, {_KEY} AS key
        FROM (({") UNION ALL (".join(parts)})) r JOIN conversations c USING (id)
        ORDER BY is_named DESC, r.updated_at DESC, id DESC"""
    found = await page(
        db,
        rows,
        paging,
        tenant=tenant,
        last_time=last_time,
        last_id=last_id,
        metadata=filters.metadata,
        text=filters.text,
        id=filters.text.lower() if is_id(filters.text.lower()) else None,
        pattern=pattern_of(filters.text),
        titled=filters.titled,
        most_calls=None,
        **exact,
    )
    return found | {"items": [item for item in found["items"] if item]}


async def read(db: Database, tenant: str, conversation_id: str) -> Json:
    found: Json = await conversations.read(db, tenant, conversation_id, "thread_view(c)")
    return found


async def count(db: Database, tenant: str) -> Json:
    def counted(conditions: Sequence[str]) -> str:
        # The order leads Postgres to the index, which has no other tenant's rows to pass over.
        ids = " UNION ".join(
            f"(SELECT id FROM conversations WHERE {_LISTED} AND {condition} ORDER BY active_hour DESC LIMIT %(most)s)"
            for condition in conditions
        )
        return f"(SELECT least(count(*), %(most)s) FROM ({ids}) r)"

    pairs = ", ".join(f"'{state}', {counted(conditions)}" for state, conditions in _STATES.items())
    found: Json = await db.value(
        f"SELECT json_build_object({pairs})", tenant=tenant, most=MAX_COUNTED, most_calls=_MAX_COUNTED_CALLS
    )
    return found | {"limit": MAX_COUNTED}


async def mark_done(
    db: Database, tenant: str, conversation_id: str, turn_ids: Sequence[str] | None, idempotency: IdempotencyKey | None
) -> Json:
    turns = None if turn_ids is None else tuple(turn_ids)
    thread: Json = await db.change(
        "mark_thread_done", idempotency, tenant=tenant, conversation=conversation_id, turns=turns
    )
    return thread


def _place(cursor: str | None) -> tuple[bool, datetime | None, str | None]:
    """Whether the last page ended among the threads that were named, and at which time and id."""
    if cursor is None:
        return True, None, None
    if not (parts := _CURSOR.fullmatch(cursor)) or not is_id(parts[3]):
        raise bad_cursor()
    return parts[1] == "1", datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(parts[2])), parts[3]


def _newest(state: State, conditions: Sequence[str], columns: str, limit: str) -> str:
    parts = " UNION ALL ".join(
        f"(SELECT {columns} FROM conversations WHERE {' AND '.join([*conditions, own])} {_ORDER} LIMIT {limit})"
        for own in _STATES[state]
    )
    return f"SELECT DISTINCT ON (active_hour, updated_at, id) * FROM ({parts}) r {_ORDER} LIMIT {limit}"


def _first(state: State, conditions: Sequence[str], *, is_named: bool) -> str:
    newest = _newest(state, conditions, "id, active_hour, updated_at", "%(limit)s")
    return f"SELECT id, updated_at, {is_named} AS is_named, true AS is_found FROM ({newest}) r"


def _search(state: State, conditions: Sequence[str], tests: Sequence[str]) -> str:
    """Keeps the last row that it looks at, found or not, for the next page to begin after.

    The row after that, whose `is_found` is null, tells that there is a next page.
    """
    passes = f"({' AND '.join(tests)}) IS TRUE"
    newest = _newest(state, conditions, _SEARCHED_COLUMNS, str(MAX_SEARCHED + 1))
    return f"""SELECT id, updated_at, false AS is_named,
            CASE WHEN number < {MAX_SEARCHED} THEN true WHEN number = {MAX_SEARCHED} THEN {passes} END AS is_found
        FROM (SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS number FROM ({newest}) r) r
        WHERE number >= {MAX_SEARCHED} OR {passes} LIMIT %(limit)s"""
