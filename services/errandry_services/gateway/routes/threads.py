"""Conversations as a team's inbox lists them."""

import re
from collections.abc import Sequence
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from errandry import resources
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.store import catalog, threads
from errandry.store.pages import Paging
from errandry.tasks.model import as_words
from errandry_services.gateway import parsing, routing
from errandry_services.gateway.bodies import Body, Id, Paged
from errandry_services.gateway.callers import Backend, Caller
from errandry_services.gateway.routing import answer

_MAX_METADATA_CHARS = 1000

router = routing.router("threads")


class Done(Body):
    turn_ids: list[Id] | None = Field(
        None,
        max_length=2,
        description="The `turn_id` of the `failed` and `rated_down` that you saw. One that has come since then stays.",
    )


@router.get("/threads", response_model=resources.Page[resources.Thread])
async def list_threads(
    caller: Backend,
    paging: Paged,
    state: Annotated[threads.State, Query(description="One of a thread's `reasons`, or `attention` for any.")] = "all",
    q: Annotated[
        str,
        Query(
            max_length=255,
            description="Part of the user's name or id, the external id, the task's title or name, the id's last 8"
            " characters, or a text, tool, error or comment that the thread shows, in any letter case. Or the whole id"
            " of a conversation or a turn.",
        ),
    ] = "",
    task: str | None = None,
    user_id: str | None = None,
    metadata: Annotated[
        str | None, Query(max_length=_MAX_METADATA_CHARS, description="A JSON object that its metadata must contain.")
    ] = None,
) -> Response:
    """Most recently active first, and without trials.

    With `q` or `metadata`, one request looks through 10,000 threads, so a page may be short or empty and still have a
    `next`. Threads that have `q` as their whole id, user id, external id or a turn's id come first, however old.
    """
    text = q.strip()
    titled = await _titled(caller, text) if text else ()
    filters = threads.Filters(state, task, user_id, _object_of(metadata), text, titled)
    found = await threads.find(caller.gateway.db, caller.tenant, filters, paging)
    return answer(found | {"items": await _with_titles(caller, found["items"])})


@router.get("/threads/counts", response_model=resources.ThreadCounts)
async def count_threads(caller: Backend) -> Response:
    """How many threads each `state` lists, up to 1,000."""
    return answer(await threads.count(caller.gateway.db, caller.tenant))


@router.get("/threads/{conversation_id}", response_model=resources.Thread)
async def get_thread(caller: Backend, conversation_id: str) -> Response:
    """One conversation as the list shows it."""
    [thread] = await _with_titles(caller, [await threads.read(caller.gateway.db, caller.tenant, conversation_id)])
    return answer(thread)


@router.post("/threads/{conversation_id}/done", response_model=resources.Thread)
async def mark_thread_done(caller: Backend, conversation_id: str, body: Done | None = None) -> Response:
    """Takes away the reasons `failed` and `rated_down`, until the next failure or rating. No turn changes."""
    turn_ids = body.turn_ids if body else None
    done = await threads.mark_done(caller.gateway.db, caller.tenant, conversation_id, turn_ids, caller.idempotency)
    [thread] = await _with_titles(caller, [done])
    return answer(thread)


def _object_of(metadata: str | None) -> Json | None:
    if metadata is None:
        return None
    try:
        value, _ = parsing.parse(metadata.encode(), _MAX_METADATA_CHARS)
    except ErrandryError:
        value = None
    if not isinstance(value, dict):
        raise ErrandryError("invalid_request", '`metadata` is not a usable JSON object. Write it as {"name": "value"}.')
    return value


async def _titled(caller: Caller, text: str) -> tuple[str, ...]:
    """The names of the tasks in service whose titles have `text`."""
    pattern, names, after = re.compile(threads.pattern_of(text)), list[str](), None
    while True:
        tasks, after = await catalog.served_tasks(caller.gateway.db, caller.tenant, Paging(after))
        names += [task.name_for_system for task, _ in tasks if pattern.search(task.title())]
        if after is None:
            return tuple(names)


async def _with_titles(caller: Caller, rows: Sequence[Json]) -> Sequence[Json]:
    tasks = await catalog.task_versions(caller.gateway.db, list({row["serving_version"] for row in rows} - {None}))
    titles = {task.version: task.title() for task in tasks}
    for row in rows:
        row["task_title"] = titles.get(row.pop("serving_version")) or as_words(row["task"])
    return rows
