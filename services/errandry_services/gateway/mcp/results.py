"""A tool call's result. It is made only of what an end user may be shown."""

from datetime import datetime

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.resources import Approval, Turn
from errandry.resources.approvals import UNENDED
from errandry.store import Refused
from errandry_services.gateway.problems import PROBLEMS
from errandry_services.gateway.visibility import visible

_ALONE = "call this tool again with `handle` alone"
_NEXT = {
    "draft": "To have the draft changed, call this tool again with `handle` and a `message`.",
    "question": "Answer by calling this tool again with `handle`, and the missing arguments or a `message`.",
    "message": "To reply, call this tool again with `handle` and a `message`.",
    "working": f"The reply is not ready. To wait for it, {_ALONE}.",
    "waiting": f"The call waits for a person's decision, which you cannot give, or for its result. Later, {_ALONE}.",
    "paused": f"A person has taken over the conversation. To see what they write, {_ALONE}.",
}
_RETRY = f"To try once more, {_ALONE}."
_FAILURES = {
    "attempts_exhausted deadline_exceeded internal_error": f"The reply was cut off or took too long. {_RETRY}",
    "empty_reply unusable_reply contradictory_reply unknown_tool invalid_arguments invalid_data reply_truncated "
    "reply_too_long content_filtered": f"The model's reply could not be used. {_RETRY}",
    "token_budget_spent": f"This tenant has used its tokens for today (UTC). Tomorrow, {_ALONE}.",
    "prompt_too_long context_overflow": "The conversation is too long for the model. Start anew, with less text.",
}
"""A turn's own `detail` may quote a tool's result or the operator's settings."""
_OTHER_FAILURE = (
    "The task, or its model or tools, is not set up to answer this. The operator finds the cause in the conversation's "
    f"failed turn. Once it is mended, {_ALONE}."
)
_DRAFT_FIELDS = ("version", "title", "text", "data")
_CALL_FIELDS = ("id", "status", "approver", "tool", "arguments", "explanation")
_TEXT = {"type": "string"}


def output_schema(data_description: str) -> Json:
    data = {"type": ["object", "null"], "description": data_description}
    draft = {"version": {"type": "integer"}, "title": {"type": ["string", "null"]}, "text": _TEXT, "data": data}
    call = dict.fromkeys(_CALL_FIELDS, _TEXT) | {"arguments": {"type": "object"}}
    error = {"code": _TEXT, "detail": _TEXT, "retry_after_s": {"type": "integer"}}
    properties = {
        "status": {"type": "string", "enum": [*_NEXT, "error"]},
        "message": _TEXT | {"description": "What the task says to the user, or asks them."},
        "draft": {"type": "object", "properties": draft, "required": list(draft)},
        "call": {"type": "object", "properties": call, "description": "The call that the task proposed last."},
        "error": {"type": "object", "properties": error, "required": ["code", "detail"]},
        "next": _TEXT | {"description": "How to go on."},
        "handle": _TEXT | {"description": "Pass it with the next call, to go on in this conversation."},
        "conversation_id": _TEXT,
    }
    return {"type": "object", "properties": properties, "required": ["status"]}


def open_turns(replies: Json) -> list[str]:
    """The turns that will end with no person's help. `replies` is as `conversations.replies` returns it."""
    pending = replies["pending_approval"]
    if replies["paused"] or (pending and pending["approver"] == "staff" and not pending["background"]):
        return []
    return [turn["id"] for turn in replies["turns"] if not turn["ended_at"]]


def last_call(replies: Json) -> Json | None:
    """As the user sees it: a call that waits for its decision, or else the last that these turns proposed."""
    calls = [turn["approval"] for turn in replies["turns"] if turn["approval"]]
    pending = [call for call in calls if call["status"] == "pending"]
    call = pending[-1] if pending else replies["pending_approval"] or (calls[-1] if calls else None)
    return call and visible(Approval, call)


def result(replies: Json) -> Json:
    turns = [seen for turn in replies["turns"] if turn["ended_at"] and (seen := visible(Turn, turn))]
    drafts, call = [turn["draft"] for turn in turns if turn["draft"]], last_call(replies)
    said = [(turn["ended_at"], _words(turn)) for turn in turns]
    said += [(message["created_at"], message["text"]) for message in replies["agent"]]
    said.sort(key=lambda each: datetime.fromisoformat(each[0]))
    parts = {
        "message": "\n\n".join(text for _, text in said if text),
        "draft": drafts and {name: drafts[-1][name] for name in _DRAFT_FIELDS},
        "call": call and {name: call[name] for name in _CALL_FIELDS if call[name]},
    }
    return _status(replies, turns, call) | {name: part for name, part in parts.items() if part}


def refusal(error: Refused | ErrandryError) -> Json:
    # Where Postgres is, and why it is down, is for the operator.
    if isinstance(error, ErrandryError) and error.code != "database_unavailable":
        return _error(error.code, error.detail)
    found = _error(error.code, PROBLEMS[error.code][1])
    if isinstance(error, Refused) and error.retry_after:
        found["error"]["retry_after_s"] = error.retry_after
    return found


def _status(replies: Json, turns: list[Json], call: Json | None) -> Json:
    last = turns[-1] if turns else None
    if replies["paused"]:
        status = "paused"
    elif open_turns(replies):
        status = "working"
    elif len(turns) < len(replies["turns"]):
        status = "waiting"
    elif last and last["status"] == "failed":
        code = last["error"]["code"]
        return _error(code, next((text for codes, text in _FAILURES.items() if code in codes.split()), _OTHER_FAILURE))
    elif last and last["status"] == "cancelled" and not replies["agent"]:
        return _error("turn_cancelled", "The reply was cancelled. To go on, call again with `handle` and a `message`.")
    elif call and call["status"] in UNENDED and (not call["background"] or (last and last["approval"])):
        status = "waiting"
    elif last and last["outcome"] == "question":
        status = "question"
    else:
        status = "draft" if any(turn["draft"] for turn in turns) else "message"
    return {"status": status, "next": _NEXT[status]}


def _words(turn: Json) -> str:
    """Without the question that asked for consent: that is the call's, and is not for the calling model to answer."""
    text: str = turn["message"] or ""
    return text.removesuffix(turn["approval"]["explanation"]).strip() if turn["approval"] else text


def _error(code: str, detail: str) -> Json:
    return {"status": "error", "error": {"code": code, "detail": detail}}
