"""Builds the `TurnContext` from the rows of a claimed turn or summary."""

from dataclasses import replace
from datetime import UTC, datetime

from errandry.conversation.attachments import with_attachments
from errandry.conversation.calls import Strategy, ToolCall
from errandry.conversation.context import (
    APP_CONTEXT,
    Attachment,
    CurrentDraft,
    Entry,
    Repair,
    ToolSpec,
    TurnContext,
    User,
    tool_specs,
)
from errandry.conversation.summaries import Room, Summary, summary_text
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.store import Database, catalog
from errandry.tasks.model import Task


def context_of(task: Task, turn: Json, persona: str) -> TurnContext:
    repair = turn["notes"].get("repair")
    return replace(
        _conversation(task, turn, persona),
        turn_id=turn["turn_id"],
        tools=[_with_consent(spec, turn.get("trusted") or {}) for spec in _tools(task, turn["tools"])],
        state=turn["state"],
        open_calls=[from_row(ToolCall, call) for call in turn["open_calls"] or ()],
        repair=repair and from_row(Repair, repair),
    )


async def with_assistant(db: Database, context: TurnContext, turn: Json) -> TurnContext:
    if not (found := turn["assistant"]):
        return context
    assistant = await catalog.task_version(db, found["version"])
    other_draft = found["other_draft"] and from_row(CurrentDraft, found["other_draft"])
    context = replace(context, assistant=assistant, other_draft=other_draft)
    if context.task != assistant:
        return context
    tasks = {task.name_for_system: task for task in await catalog.task_versions(db, found["tasks"])}
    undecided = [tasks[name] for name in turn["notes"].get("between", ()) if name in tasks]
    return replace(context, tasks=list(tasks.values()), undecided=undecided, draft=None, state={}, facts={})


def with_summary(context: TurnContext, turn: Json, strategy: Strategy, prompt_tokens: int) -> TurnContext:
    """The summary's text depends on the model that will read it."""
    if not turn["summary"]:
        return context
    room = Room.of(context, strategy, prompt_tokens)
    return replace(context, summary=summary_text(context, from_row(Summary, turn["summary"]), room))


def summary_context(task: Task, job: Json, persona: str) -> TurnContext:
    """Its history is what the summary does not cover yet. The rest tells how much room a turn has for that."""
    tools, assistant = tool_specs(job["tools"]) or (), task if task.tasks else None
    return replace(_conversation(task, job, persona), tools=tools, assistant=assistant)


def _conversation(task: Task, row: Json, persona: str) -> TurnContext:
    return TurnContext(
        task=task,
        history=[_entry(message) for message in row["history"]],
        now=datetime.now(UTC),
        persona=persona,
        user=from_row(User, row["user"]),
        inputs=row["inputs"] | ({APP_CONTEXT: row["context"]} if row["context"] else {}),
        language=row["language"],
        draft=row["draft"] and from_row(CurrentDraft, row["draft"]),
        facts=row["facts"],
    )


def _entry(row: Json) -> Entry:
    """An assistant's message has the arguments that it proposed, and a tool's message has the arguments that ran."""
    if call := row["call"]:
        proposed = call.get("proposed_arguments") if row["role"] == "assistant" else None
        call = ToolCall(call["id"], call["name"], call["arguments"] if proposed is None else proposed)
    times = {name: datetime.fromisoformat(row[name]) for name in ("created_at", "seen_until") if row.get(name)}
    fields: Json = row | times | {"call": call}
    files = fields.pop("attachments")
    entry = from_row(Entry, fields)
    return entry if files is None else with_attachments(entry, [from_row(Attachment, each) for each in files])


def _with_consent(spec: ToolSpec, trusted: Json) -> ToolSpec:
    """A user who has approved a tool for the whole conversation is not asked again."""
    is_trusted = spec.approver == "user" and trusted.get(spec.name) == spec.fingerprint
    return replace(spec, needs_consent=False) if is_trusted else spec


def _tools(task: Task, offered: list[Json] | None) -> list[ToolSpec]:
    """Fails the turn if one of the task's tools is missing, since the model might claim to have done its work."""
    if offered is None:
        return []
    specs = [from_row(ToolSpec, spec) for spec in offered]
    if missing := set(task.tool_names) - {spec.name for spec in specs}:
        detail = (
            f"The task needs the tool {min(missing)!r}, which is not in service, or not granted to this tenant. "
            "Run `errandry tools check`."
        )
        raise ErrandryError("tool_unavailable", detail)
    return specs
