"""Checks an imported conversation against its task."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from errandry.conversation.context import ToolSpec
from errandry.conversation.transcripts import Transcript, TranscriptDraft
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, Place, listing
from errandry.formats.jsontext import Json
from errandry.formats.schemas import argument_diagnostic
from errandry.store import catalog, transcripts
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.model import Task
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.attachments import with_imported_files
from errandry_services.gateway.operations.conversations import ServedTask, current_task

DATA_CHECK_SECONDS = 5
"""For all of a file's drafts. Each check has its own limit, but a file may hold thousands."""


class _Kept(NamedTuple):
    """What a file holds of one task, and where."""

    place: Place
    facts: Json
    state: Json


async def imported(caller: Caller, transcript: Transcript, served: ServedTask) -> tuple[Json, Json]:
    """What the new conversation's row keeps, and its history. Raises `invalid_transcript` if a value does not fit.

    The file may come from another task or assistant, so the facts, data and tasks that `served` lacks are left out.
    """
    db, own, tasks = caller.gateway.db, served.task, {}
    kept = _kept_by_task(transcript, own)
    for name in kept:
        found = await current_task(caller, name) if own.tasks else served
        tasks[name] = found, await catalog.tool_specs(db, caller.tenant, found.task.tool_names, found.own)
    new, history = await asyncio.to_thread(_rows, transcript, own, kept, tasks)
    return new, with_imported_files(history, caller.gateway.settings.limits)


def _kept_by_task(transcript: Transcript, own: Task) -> dict[str, _Kept]:
    """The facts and state of each task that will have any, the current one first."""
    current = _Kept((), transcript.facts, transcript.state)
    others = {
        task.name: _Kept(("other_tasks", index), task.facts, task.state)
        for index, task in enumerate(transcript.other_tasks)
    }
    kept = {transcript.current_task or transcript.task or "": current} | others
    if own.tasks:
        return {name: each for name, each in kept.items() if name in own.tasks}
    name = own.name_for_system
    return {name: kept.get(name, _Kept((), {}, {}) if transcript.current_task else current)}


def _rows(
    transcript: Transcript, own: Task, kept: Mapping[str, _Kept], tasks: Mapping[str, tuple[ServedTask, list[ToolSpec]]]
) -> tuple[Json, Json]:
    def owner(task: str | None) -> str | None:
        """All of a plain task's file belongs to that task."""
        name = task if transcript.current_task else transcript.task
        return name if own.tasks and name in tasks else None

    def schema(draft: TranscriptDraft) -> Mapping[str, Any] | None:
        if name := owner(draft.task):
            return tasks[name][0].task.output_schema
        return None if transcript.current_task and draft.task != own.name_for_system else own.output_schema

    messages = [message.model_copy(update={"task": owner(message.task)}) for message in transcript.messages]
    drafts = [
        draft.model_copy(update={"task": owner(draft.task), "data": draft.data if schema(draft) else None})
        for draft in transcript.drafts
    ]
    history = transcripts.history_rows(transcript.model_copy(update={"messages": messages, "drafts": drafts}))
    exchanges = history["messages"][-1]["exchange"] if history["messages"] else 0
    rows: list[Json] = []
    diagnostics: list[Diagnostic] = []
    for name, ((task, is_own), tools) in tasks.items():
        place, facts, state = kept[name]
        declared = [fact for fact in task_facts(task, tools) if facts.get(fact.name) is not None]
        diagnostics += _fact_diagnostics(place, declared, facts)
        diagnostics += _state_diagnostics(place, task, state, exchanges)
        row = {"task": name, "task_version": task.version, "own_task": is_own, "state": state}
        rows.append(row | {"facts": {fact.name: facts[fact.name] for fact in declared}})
    if diagnostics := [*diagnostics, *_data_diagnostics(drafts, list(map(schema, transcript.drafts)))]:
        raise ErrandryError("invalid_transcript", listing(diagnostics))
    return {"tasks": rows} if own.tasks else {"facts": rows[0]["facts"], "state": rows[0]["state"]}, history


def _fact_diagnostics(place: Place, declared: Sequence[Fact], values: Json) -> Iterator[Diagnostic]:
    for fact in declared:
        if why := argument_diagnostic(fact.as_parameters(), {"value": values[fact.name]}):
            detail = f"does not fit the task: {why.removeprefix('value: ')}. Correct or remove it."
            yield Diagnostic((*place, "facts", fact.name), detail)


def _state_diagnostics(place: Place, task: Task, state: Json, exchanges: int) -> Iterator[Diagnostic]:
    if state:
        from errandry.strategies.state import state_diagnostic  # It loads the strategies, which no other route needs.

        if why := state_diagnostic(task, state, exchanges):
            yield Diagnostic((*place, "state"), f"{why}. Remove `state` to have the task begin again.")


def _data_diagnostics(
    drafts: Sequence[TranscriptDraft], schemas: Sequence[Mapping[str, Any] | None]
) -> Iterator[Diagnostic]:
    """Yields the first only."""
    deadline = time.thread_time() + DATA_CHECK_SECONDS
    for index, (draft, schema) in enumerate(zip(drafts, schemas, strict=True)):
        if draft.data is None or schema is None:
            continue
        if time.thread_time() > deadline:
            yield Diagnostic(("drafts",), "hold too much data to check. Remove `data` from the older ones.")
            return
        if why := argument_diagnostic(schema, draft.data):
            detail = f"does not fit the task's output_schema: {why}. Correct or remove it."
            yield Diagnostic(("drafts", index, "data"), detail)
            return
