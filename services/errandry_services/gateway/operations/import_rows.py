"""Turns an imported file into rows. It runs in a child process, and hands what is large over in files."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from errandry.conversation.context import ToolSpec
from errandry.conversation.transcripts import Transcript, TranscriptDraft, read_transcript
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import Diagnostic, Place, listing
from errandry.formats.json_limits import count_values
from errandry.formats.jsontext import Json
from errandry.formats.schemas import argument_diagnostic
from errandry.settings.limits import Limits
from errandry.store import transcripts
from errandry.store.files import CHUNK_BYTES
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.model import Task
from errandry_services.gateway import parsing
from errandry_services.gateway.operations.attachments import with_imported_files

MAX_VALUES = 5_000_000
MAX_HEAD_VALUES = 200_000
MAX_HEAD_BYTES = 20_000_000
"""These two are for all that is not a message or a draft."""
SECONDS = 60


class ImportedTask(NamedTuple):
    task: Task
    is_own: bool
    tools: list[ToolSpec]


class Rows(NamedTuple):
    new: Json
    """What the conversation's row keeps."""
    history: Json
    parts: list[Path]
    """Each is JSON, with some of the `messages` or `drafts` that `history` is without."""


class _Kept(NamedTuple):
    """What a file holds of one task, and where."""

    place: Place
    facts: Json
    state: Json


def read(path: Path, query: str) -> tuple[Transcript, bytes]:
    """Returns the transcript without its messages and drafts, and the request's hash. `write_rows` finds the whole."""
    document = parsing.parse(body, MAX_VALUES)[0] if (body := path.read_bytes()) else None
    del body
    digest, transcript = parsing.digest_of(query, document), read_transcript(document)
    head = transcript.model_copy(update={"messages": [], "drafts": []})
    fields = head.model_dump()
    if count_values(fields, MAX_HEAD_VALUES) > MAX_HEAD_VALUES or len(jsontext.dumps(fields)) > MAX_HEAD_BYTES:
        limits = f"{MAX_HEAD_VALUES:,} values or {MAX_HEAD_BYTES:,} bytes"
        raise ErrandryError(
            "invalid_transcript", f"Beside its messages and drafts, the file has over {limits}. Remove some."
        )
    with path.open("wb") as file:
        pickle.dump(transcript, file)
    return head, digest


def write_rows(path: Path, own: Task, tasks: Mapping[str, ImportedTask], limits: Limits) -> Rows:
    """Raises `invalid_transcript` if a value does not fit.

    The file may come from another task or assistant, so the facts, data and tasks that `own` lacks are left out.
    """
    with path.open("rb") as file:
        transcript = pickle.load(file)
    new, history = _rows(transcript, own, kept_by_task(transcript, own), tasks)
    history, parts = with_imported_files(history, limits), list[Path]()
    for name in ("messages", "drafts"):
        for rows in _in_chunks(history.pop(name)):
            parts.append(path.with_name(f"part-{len(parts)}"))
            parts[-1].write_bytes(b'{"%b":[%b]}' % (name.encode(), b",".join(rows)))
    return Rows(new, history, parts)


def _in_chunks(rows: Sequence[Json]) -> Iterator[list[bytes]]:
    chunk, size = [], 0
    for place, row in enumerate(rows, 1):
        chunk.append(jsontext.dumps(row))
        if (size := size + len(chunk[-1])) >= CHUNK_BYTES or place == len(rows):
            yield chunk
            chunk, size = [], 0


def kept_by_task(transcript: Transcript, own: Task) -> dict[str, _Kept]:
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
    transcript: Transcript, own: Task, kept: Mapping[str, _Kept], tasks: Mapping[str, ImportedTask]
) -> tuple[Json, Json]:
    def owner(task: str | None) -> str | None:
        """All of a plain task's file belongs to that task."""
        name = task if transcript.current_task else transcript.task
        return name if own.tasks and name in tasks else None

    def schema(draft: TranscriptDraft) -> Mapping[str, Any] | None:
        if name := owner(draft.task):
            return tasks[name].task.output_schema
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
    for name, (task, is_own, tools) in tasks.items():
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
    for index, (draft, schema) in enumerate(zip(drafts, schemas, strict=True)):
        if draft.data is None or schema is None:
            continue
        if why := argument_diagnostic(schema, draft.data):
            detail = f"does not fit the task's output_schema: {why}. Correct or remove it."
            yield Diagnostic(("drafts", index, "data"), detail)
            return
