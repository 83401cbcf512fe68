"""Checks an imported conversation against its task."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from errandry.conversation.context import ToolSpec
from errandry.conversation.transcripts import Transcript, TranscriptDraft
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, listing
from errandry.formats.jsontext import Json
from errandry.formats.schemas import argument_diagnostic
from errandry.tasks.facts import task_facts
from errandry.tasks.model import Task

DATA_CHECK_SECONDS = 5
"""For all of a file's drafts. Each check has its own limit, but a file may hold thousands."""


def fitted(transcript: Transcript, task: Task, tools: Sequence[ToolSpec]) -> Transcript:
    """Leaves out the facts and data that `task` does not declare, since the file may come from another task.

    Raises `invalid_transcript` if a value that it declares does not fit.
    """
    declared = [fact for fact in task_facts(task, tools) if transcript.facts.get(fact.name) is not None]
    facts = {fact.name: transcript.facts[fact.name] for fact in declared}
    diagnostics = [
        Diagnostic(("facts", fact.name), f"does not fit the task: {why.removeprefix('value: ')}. Correct or remove it.")
        for fact in declared
        if (why := argument_diagnostic(fact.as_parameters(), {"value": facts[fact.name]}))
    ]
    drafts = transcript.drafts
    if task.output_schema is None:
        drafts = [draft.model_copy(update={"data": None}) for draft in drafts]
    elif diagnostic := _data_diagnostic(task.output_schema, drafts):
        diagnostics.append(diagnostic)
    if diagnostics:
        raise ErrandryError("invalid_transcript", listing(diagnostics))
    return transcript.model_copy(update={"facts": facts, "drafts": drafts})


def checked_state(task: Task, state: Json, exchanges: int) -> Json:
    from errandry.strategies.state import state_diagnostic  # It loads the strategies, which no other route needs.

    if diagnostic := state_diagnostic(task, state, exchanges):
        raise ErrandryError("invalid_transcript", f"state: {diagnostic}. Remove `state` to have the task begin again.")
    return state


def _data_diagnostic(schema: Mapping[str, Any], drafts: Sequence[TranscriptDraft]) -> Diagnostic | None:
    deadline = time.thread_time() + DATA_CHECK_SECONDS
    for index, draft in enumerate(drafts):
        if draft.data is None:
            continue
        if time.thread_time() > deadline:
            return Diagnostic(("drafts",), "hold too much data to check. Remove `data` from the older ones.")
        if why := argument_diagnostic(schema, draft.data):
            detail = f"does not fit the task's output_schema: {why}. Correct or remove it."
            return Diagnostic(("drafts", index, "data"), detail)
    return None
