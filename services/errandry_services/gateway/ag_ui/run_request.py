"""Parses a run's request. Only the user's messages at the end of its history reach the model."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from ag_ui import core as ag
from pydantic import Field, StrictBool

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry_services.gateway.ag_ui.parts import files_of, text_of
from errandry_services.gateway.bodies import Body, Decision, NewConversation, NewMessage, checked

MAX_RESUMES = 10
MAX_MESSAGES = 1000
RESTORED = "restored:"
"""The id prefix of a message that came from the store, so that it is not mistaken for a new one."""

_CONVERSATION_FIELDS = ("user", "inputs", "metadata")
_MESSAGE_FIELDS = ("action", "transcribed", "if_busy", "use_task")


class ResumePayload(Body):
    """The payload that resolves an interrupt. Unknown fields are refused, since one may be a misspelt edit."""

    approved: StrictBool
    edited_args: dict[str, Any] | None = Field(None, alias="editedArgs")
    reason: str | None = Field(None, max_length=10_000)


class Said:
    """A message of the run. Each run brings the earlier ones again, so files are decoded only for `whole`."""

    def __init__(self, message_id: str, fields: Json, files: list[Json]) -> None:
        self._id, self._fields, self._files = message_id, fields, files
        self.has_data = any("data" in file for file in files)
        outline = self._with([file | {"data": ""} if "data" in file else file for file in files])
        self.without_files = outline.model_copy(update={"attachments": []})

    @cached_property
    def whole(self) -> NewMessage:
        return self._with(self._files) if self._files else self.without_files

    def client_id(self, conversation_id: str) -> str:
        """It is stored, so it must stay the same from release to release."""
        said = self.without_files.model_dump(include={"text", "action"})
        if self._files:
            said["files"] = [file.get("file_id") or _hash(file["data"].encode()) for file in self._files]
        return _hash(jsontext.dumps(["ag-ui", conversation_id, self._id, said], sort_keys=True))

    def _with(self, files: list[Json]) -> NewMessage:
        return checked(NewMessage, self._fields | {"attachments": files}, "The message")


@dataclass(frozen=True, slots=True)
class RunRequest:
    conversation: NewConversation
    decisions: dict[str, Decision]
    abandoned: list[str]
    messages: list[Said]
    """The user's messages since the last reply, and then any action. Some may be stored already."""
    context: str
    last_shown: ag.Message | None
    last_reply: ag.Message | None


def read_run_request(task: str, run: ag.RunAgentInput) -> RunRequest:
    """Validates the whole request, but for its files' base64, before any of it takes effect."""
    props = run.forwarded_props.get("errandry", {}) if isinstance(run.forwarded_props, dict) else {}
    if not isinstance(props, dict):
        raise ErrandryError("invalid_request", "forwardedProps.errandry must be an object.")
    if not 1 <= len(run.thread_id) <= 255:
        raise ErrandryError("invalid_request", "threadId must have 1 to 255 characters.")
    if len(resumes := run.resume or []) > MAX_RESUMES:
        raise ErrandryError("invalid_request", f"resume has more than {MAX_RESUMES} entries. Send the open one.")
    for name in props.keys() - {*_CONVERSATION_FIELDS, *_MESSAGE_FIELDS}:
        fix = f"It takes: {', '.join(_CONVERSATION_FIELDS + _MESSAGE_FIELDS)}."
        raise ErrandryError("invalid_request", f"forwardedProps.errandry has no field {quoted(name)}. {fix}")

    opening = {name: value for name, value in props.items() if name in _CONVERSATION_FIELDS}
    fields = {name: value for name, value in props.items() if name in _MESSAGE_FIELDS}
    action = fields.pop("action", None)
    unanswered = takewhile(lambda message: message.role not in ("assistant", "tool"), reversed(run.messages))
    said: list[tuple[str, Json, list[Json]]] = [
        (message.id, {"text": text_of(message)}, files_of(message))
        for message in reversed(list(unanswered))
        if isinstance(message, ag.UserMessage) and not message.id.startswith(RESTORED)
    ]
    if len(said) > MAX_MESSAGES:
        detail = f"The run ends with more than {MAX_MESSAGES:,} messages of the user's. Leave out those already sent."
        raise ErrandryError("invalid_request", detail)
    said += [(run.run_id, {"action": action}, [])] if action else []
    return RunRequest(
        checked(NewConversation, opening | {"task": task, "external_id": run.thread_id}, "forwardedProps.errandry"),
        {entry.interrupt_id: _decision(entry.payload) for entry in resumes if entry.status == "resolved"},
        [entry.interrupt_id for entry in resumes if entry.status == "cancelled"],
        [Said(message_id, fields | content, files) for message_id, content, files in said],
        "\n".join(f"{entry.description}: {entry.value}" for entry in run.context or ()),
        run.messages[-1] if run.messages else None,
        next((message for message in reversed(run.messages) if message.role == "assistant"), None),
    )


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _decision(payload: Any) -> Decision:
    answer = checked(ResumePayload, payload, 'The resume\'s payload, such as {"approved": true}')
    return Decision(
        decision="approve" if answer.approved else "deny", arguments=answer.edited_args, reason=answer.reason
    )
