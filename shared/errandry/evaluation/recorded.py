"""Writes the record of a turn as a case, which expects what happened."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import zip_longest
from typing import Any

from errandry.conversation.context import CurrentDraft
from errandry.errors import ErrandryError
from errandry.evaluation.expectations import options
from errandry.formats.jsontext import Json
from errandry.formats.zones import time_zone
from errandry.tasks.actions import Instruction, resolve_action
from errandry.tasks.model import Task

# A cases file takes these for mistyped backslashes.
_REFUSED_CHARACTERS = str.maketrans("\f", "\n", "\a\b")


def recorded_case(task: Task, record: Json) -> Json:
    """`record` is what `store.turn_records` reads. The fields that begin with `x-` are for the case's editor."""
    turn, draft = record["turn"], record["turn"]["draft"] or {}
    user = {
        name: value for name, value in record["user"].items() if name not in ("id", "vocabulary") and value is not None
    }
    rows = _for_replay(record["messages"]) if task.tree else _with_draft(record["messages"], record["draft"])
    if record["assistant"]:
        rows = _with_tasks(rows, record["messages"], task)
    reply = {"message": turn["message"], "title": draft.get("title"), "draft": draft.get("text")}
    case = {
        "id": f"turn-{turn['id']}",
        "x-turn": {name: turn[name] for name in ("id", "conversation_id", "task", "task_version")}
        | _given({"assistant": record["assistant"]}),
        "x-feedback": turn["feedback"] and _given(turn["feedback"] | {"created_at": None}),
        "x-notes": list(_notes(task, record)),
        "user": user,
        "inputs": record["inputs"],
        "now": _local(turn["started_at"], user.get("timezone")),
        "messages": list(_messages(rows, task, user, turn["started_at"])),
        "x-reply": _given(reply | {"error": turn["error"] and turn["error"]["code"]}),
        "expect": ({"task": turn["task"]} if record["assistant"] else {}) | _expectation(task, turn, record["path"]),
    }
    return dict(_loadable(_given(case)))


def _messages(rows: Sequence[Json], task: Task, user: Json, now: str) -> Iterator[Json]:
    has_draft, proposal = task.tree is not None, None
    for row in rows:
        role, call = row["role"], row["call"] or {}
        if role == "assistant":
            message, has_draft = _reply(row), has_draft or bool(row["draft"])
        elif role == "tool":
            message = _result(row, is_apart=call.get("id") != proposal, is_replayed=task.tree is not None)
        else:
            message = _incoming(row, _is_whole_action(row, task, has_draft, user.get("language")), row is rows[-1])
        sent = min(row["created_at"], now, key=datetime.fromisoformat)
        # A reply is as old as the message before it. An import may hold any time, and a case none before 1971.
        if role != "assistant" and row["status"] != "waiting" and sent >= "1972":
            message["created_at"] = _local(sent, user.get("timezone"))
        proposal = call.get("id") if role == "assistant" else None
        yield {"role": role} | message | row.get("named", {})


def _with_tasks(rows: Sequence[Json], stored: Sequence[Json], task: Task) -> list[Json]:
    """An assistant's case names the task of each message, but for one that the user has just typed.

    The choice for that one is tested, and reads the reply before it, which a tree's `rows` lack.
    """
    *earlier, last = [row | {"named": {"task": row["task"]}} for row in rows]
    if last["role"] != "user" or last["action"]:
        return [*earlier, last]
    replies = [row | {"named": {"task": row["task"]}} for row in stored if task.tree and row["role"] == "assistant"]
    return [*earlier, *replies[-1:], rows[-1]]


def _incoming(row: Json, as_action: bool, is_last: bool) -> Json:
    said = {"action": row["action"]} if as_action else {"text": row["text"]}
    has_turn = row["has_turn"] or is_last
    said |= {"transcribed": True} if row["transcribed"] and row["role"] == "user" else {}
    return said if has_turn == (row["role"] != "agent") else said | {"reply": has_turn}


def _reply(row: Json) -> Json:
    call, draft = row["call"] or {}, row["draft"] or {}
    proposed = call.get("proposed_arguments")
    proposal = {"tool": call.get("name"), "arguments": call.get("arguments") if proposed is None else proposed}
    return _given({"text": row["text"], **proposal, "title": draft.get("title"), "draft": draft.get("text")})


def _result(row: Json, is_apart: bool, is_replayed: bool) -> Json:
    """It names its call unless it follows the proposal unchanged. In a replay, `arguments` would be an edit."""
    call = row["call"] or {}
    is_edited = call.get("proposed_arguments") is not None
    result = _given({"text": row["text"], "status": row["status"] != "succeeded" and row["status"]})
    result |= {"tool": call["name"]} if call and (is_apart or is_edited) else {}
    return result | ({"arguments": call["arguments"]} if is_edited or (call and is_apart and not is_replayed) else {})


def _is_whole_action(row: Json, task: Task, has_draft: bool, language: str | None) -> bool:
    """Whether the action's name alone gives the stored text. Its arguments are not stored."""
    draft = CurrentDraft(1, None, "") if has_draft else None
    with suppress(ErrandryError):
        if row["action"]:
            return resolve_action(task, row["action"], {}, draft, language) == Instruction(row["text"])
    return False


def _with_draft(rows: Sequence[Json], draft: Json | None) -> list[Json]:
    """A case has drafts only in replies. So a person's edit, or a draft older than `rows`, is put in one."""
    if draft is None:
        return list(rows)
    places = [place for place, row in enumerate(rows) if row["draft"] and row["draft"]["task"] == draft["task"]]
    if not places:
        return [rows[0] | {"role": "assistant", "text": "", "call": None, "draft": draft, "task": draft["task"]}, *rows]
    return [row | {"draft": draft} if place == places[-1] else row for place, row in enumerate(rows)]


def _for_replay(rows: Sequence[Json]) -> list[Json]:
    """A tree writes its own replies, and detaches its own calls. Only a message that got a reply starts a turn."""
    replayed: list[Json] = []
    for row, following in zip_longest(rows, rows[1:]):
        if row["role"] != "assistant" and row["status"] != "waiting":
            has_turn = following is None or following["role"] == "assistant"
            replayed.insert(len(replayed) - _has_waited(row, replayed), row | {"has_turn": has_turn})
    return replayed


def _has_waited(row: Json, before: Sequence[Json]) -> bool:
    """Whether it is a user's message that waited behind the call whose result precedes it."""
    result = before[-1] if before and before[-1]["role"] == "tool" else None
    if row["role"] != "user" or not result or result["call"].get("approver") in (None, "user"):
        return False
    return datetime.fromisoformat(row["created_at"]) < datetime.fromisoformat(result["created_at"])


def _expectation(task: Task, turn: Json, path: list[str] | None) -> Json:
    approval, draft = turn["approval"] or {}, turn["draft"] or {}
    arguments = approval.get("proposed_arguments", {})
    found = {
        "outcome": turn["outcome"] or "message",
        "tool": approval.get("tool"),
        "arguments": _exactly({name: value for name, value in arguments.items() if name not in approval["bound"]}),
        # `single` reads no other task's facts, and the case must load under every strategy.
        "facts": (task.is_typed or task.tree is not None) and _exactly(turn["facts"]),
        "data": _exactly(draft.get("data") or {}),
    }
    walked = {"path": path or []} if task.tree and turn["outcome"] else {}
    return _given(found) | walked | {"contains": [], "excludes": []}


def _exactly(values: Json) -> Json:
    """Escapes a value that looks like a choice."""
    return {name: value if options(value) == [value] else {"any_of": [value]} for name, value in values.items()}


def _notes(task: Task, record: Json) -> Iterator[str]:
    if (status := record["turn"]["status"]) != "completed":
        yield f"The turn's status is {status}, so it has no outcome. Write the one that it should have had."
    if any(row["has_files"] for row in record["messages"]):
        yield "Messages had attachments, which a case cannot hold. Put what matters of them in the text."
    if record["is_cut"]:
        yield "Earlier messages are left out." + " The walk began among them, so add them." * bool(task.tree)
    if task.tree and record["draft"] and record["draft"]["author"] == "user":
        yield "A person had edited the draft, which a tree's case cannot replay."


def _local(moment: str, zone: str | None) -> str:
    """With no zone it has no offset, which a case would take for the user's."""
    local = datetime.fromisoformat(moment).astimezone(time_zone(zone or "UTC"))
    return (local if zone else local.replace(tzinfo=None)).isoformat(timespec="seconds")


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _loadable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _loadable(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_loadable, value))
    return value.translate(_REFUSED_CHARACTERS) if isinstance(value, str) else value
