"""What a token sees: only what its user was shown. Routes and streams both use the list here.

A field that is not listed keeps its place in the object, so that clients still parse it, but it is null or empty.
An object or an event that is not listed is left out.

A draft's `data` is listed with its text. `facts` are not: they are also read from `inputs` and from staff's calls.
"""

import re
from functools import cache
from types import NoneType
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from errandry import events, resources
from errandry.conversation import transcripts
from errandry.formats import jsontext
from errandry.formats.jsontext import Json

_STORED = "type conversation_id turn_id sequence created_at task"
_DELTA = "type conversation_id turn_id text attempt stream index"
_CALL = "tool arguments proposed_arguments explanation editable parameters"

VISIBLE: dict[type[BaseModel], str] = {
    resources.Page: "items next",
    resources.Accepted: "conversation_id turn_id cursor",
    resources.Conversation: "id task task_version current_task language greeting draft pending_approval "
    "active_turn_id cursor paused created_at updated_at",
    resources.Turn: "id conversation_id task status outcome message draft approval partial error attempt retry_of "
    "retried_by can_retry feedback created_at started_at first_token_at ended_at",
    resources.Message: "role text task turn_id action transcribed approval_id approver status draft_version created_at "
    + f"attachments {_CALL}",
    resources.File: "id name media_type size conversation_id status error kind pages unread_pages transcript "
    "expires_at created_at",
    resources.FileError: "code detail",
    resources.Draft: "version task title text data author created_at",
    resources.Approval: "id conversation_id turn_id status approver expires_at decided_at next_turn_id created_at "
    f"task background {_CALL}",
    resources.Feedback: "rating created_at",
    resources.Partial: "message title text",
    resources.Failure: "code",
    resources.TaskSummary: "name version title description icon greeting form actions tasks languages",
    resources.FormField: "name type label placeholder options required",
    resources.FormOption: "value label",
    resources.Action: "name label arguments task needs_draft",
    transcripts.Transcript: "format format_version task current_task language messages drafts",
    transcripts.TranscriptMessage: "role text task action transcribed approver status draft_version created_at "
    + f"attachments {_CALL}",
    transcripts.TranscriptFile: "id name media_type size transcript data",
    transcripts.TranscriptDraft: "version task title text data author created_at",
    events.MessageAdded: f"{_STORED} role text action attachments",
    events.AttachmentProcessed: f"{_STORED} role file",
    events.ConversationUpdated: f"{_STORED} language task_version paused",
    events.TurnStarted: f"{_STORED} attempt",
    events.TaskSwitched: f"{_STORED} from to",
    events.TurnReset: f"{_STORED} attempt",
    events.TurnWaiting: f"{_STORED} reason retry_at",
    events.MessageDelta: _DELTA,
    events.MessageCompleted: f"{_STORED} text",
    events.DraftDelta: f"{_DELTA} field",
    events.DraftCompleted: f"{_STORED} version title text data author",
    events.ApprovalRequested: f"{_STORED} approval_id approver status background expires_at {_CALL}",
    events.ApprovalResolved: f"{_STORED} approval_id status next_turn_id",
    events.ToolStarted: f"{_STORED} approval_id",
    events.ToolFinished: f"{_STORED} approval_id status",
    events.ToolSettled: f"{_STORED} approval_id status",
    events.TurnCompleted: f"{_STORED} outcome",
    events.TurnFailed: f"{_STORED} error partial",
    events.TurnCancelled: f"{_STORED} partial",
}

_REFERENCE = re.compile(r'"#/(\$defs|definitions)/([^"/]+)')
_FAILURE_DETAIL = "The assistant could not answer. Try again later."


def visible(model: type[BaseModel], value: Json) -> Json | None:
    """`value`, which has the shape of `model`, as a token sees it. None if it sees nothing of it."""
    listed = _listed(model)
    # A tool's message is its result, and an event's is for the model alone.
    if not listed or value.get("role") in ("tool", "event"):
        return None
    value = _as_shown(value)
    fields = {field.alias or name: field for name, field in model.model_fields.items() if not field.exclude}
    seen = {
        name: _field(field.annotation, value[name]) if name in listed and name in value else _empty(field.annotation)
        for name, field in fields.items()
    }
    return seen | {"detail": _FAILURE_DETAIL} if model is resources.Failure else seen


def _field(kind: Any, value: Any) -> Any:
    if value is None or (model := _model_in(kind)) is None:
        return value
    if isinstance(value, list):
        return [seen for item in value if (seen := visible(model, item)) is not None]
    return visible(model, value)


def _as_shown(value: Json) -> Json:
    """Removes the parts of listed fields that the user was not shown."""
    if value.get("action"):  # The user pressed a button, whose text is the task's instruction to the model.
        value = value | {"text": ""}
    if "tool" not in value:
        return value
    if value.get("approver") != "user":
        return {name: field for name, field in value.items() if name not in _CALL.split()}
    bound, shown = value.get("bound", ()), dict(value)
    for name in ("arguments", "proposed_arguments"):
        if value.get(name):
            shown[name] = {argument: given for argument, given in value[name].items() if argument not in bound}
    if "parameters" in value:
        shown["parameters"] = _editable_part(value["parameters"], value["editable"])
    return shown


def _editable_part(schema: Json, editable: list[str]) -> Json:
    """The schemas of the editable arguments, with only the definitions that they refer to."""
    properties = {name: part for name, part in schema.get("properties", {}).items() if name in editable}
    shown: Json = {"type": "object", "properties": properties}
    unread = [properties]
    while unread:
        for key, name in _REFERENCE.findall(jsontext.spaced(unread.pop())):
            if name in schema.get(key, ()) and name not in shown.setdefault(key, {}):
                shown[key][name] = schema[key][name]
                unread.append(schema[key][name])
    return shown


@cache
def _listed(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(VISIBLE.get(resources.Page if issubclass(model, resources.Page) else model, "").split())


@cache
def _model_in(kind: Any) -> type[BaseModel] | None:
    """The model in a type such as `Draft`, `Draft | None` or `list[Draft]`."""
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_model_in, get_args(kind))), None)


def _empty(kind: Any) -> Any:
    """The empty text, list or object. A number or a time has no such value, so it must be listed or optional."""
    return None if NoneType in get_args(kind) else (get_origin(kind) or kind)()
