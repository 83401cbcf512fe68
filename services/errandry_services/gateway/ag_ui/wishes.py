"""What a run asks for. Of the history that it brings, only a user's message at the very end ever reaches the model."""

from dataclasses import dataclass
from typing import Any, TypeVar

from ag_ui import core as ag
from pydantic import BaseModel, Field, StrictBool, ValidationError

from errandry.errors import ErrandryError
from errandry.faults import listing, quoted, validation_faults
from errandry_services.gateway.bodies import Body, Decision, NewConversation, NewMessage

M = TypeVar("M", bound=BaseModel)

MAX_RESUMES = 10
RESTORED = "restored:"
"""Begins the id of a message that came from the store, so that it is not taken for a new one."""

_CONVERSATION_FIELDS = ("user", "inputs", "metadata")
_MESSAGE_FIELDS = ("action", "transcribed", "if_busy")


class Verdict(Body):
    """The payload that resolves an interrupt. Unknown fields are refused, since one may be a misspelt edit."""

    approved: StrictBool
    edited_args: dict[str, Any] | None = Field(None, alias="editedArgs")
    reason: str | None = Field(None, max_length=10_000)


@dataclass(frozen=True, slots=True)
class Wishes:
    conversation: NewConversation
    decisions: dict[str, Decision]
    abandoned: list[str]
    message: NewMessage | None
    message_id: str
    last_shown: ag.Message | None


def wishes(task: str, run: ag.RunAgentInput) -> Wishes:
    """Checks all of a run before any of it takes effect."""
    props = run.forwarded_props.get("errandry", {}) if isinstance(run.forwarded_props, dict) else {}
    if not isinstance(props, dict):
        raise ErrandryError("invalid_request", "forwardedProps.errandry must be an object.")
    if not 1 <= len(run.thread_id) <= 255:
        raise ErrandryError("invalid_request", "threadId must have 1 to 255 characters.")
    if len(resumes := run.resume or []) > MAX_RESUMES:
        raise ErrandryError("invalid_request", f"resume has more than {MAX_RESUMES} entries. Send the open one.")
    for name in props.keys() - {*_CONVERSATION_FIELDS, *_MESSAGE_FIELDS}:
        cure = f"It takes: {', '.join(_CONVERSATION_FIELDS + _MESSAGE_FIELDS)}."
        raise ErrandryError("invalid_request", f"forwardedProps.errandry has no field {quoted(name)}. {cure}")

    opening = {name: value for name, value in props.items() if name in _CONVERSATION_FIELDS}
    fields = {name: value for name, value in props.items() if name in _MESSAGE_FIELDS}
    message_id, last = run.run_id, run.messages[-1] if run.messages else None
    if not fields.get("action") and isinstance(last, ag.UserMessage) and not last.id.startswith(RESTORED):
        message_id, fields["text"] = last.id, _text(last)
    says_something = "text" in fields or fields.get("action")
    return Wishes(
        _checked(NewConversation, opening | {"task": task, "external_id": run.thread_id}, "forwardedProps.errandry"),
        {entry.interrupt_id: _decision(entry.payload) for entry in resumes if entry.status == "resolved"},
        [entry.interrupt_id for entry in resumes if entry.status == "cancelled"],
        _checked(NewMessage, fields, "The message") if says_something else None,
        message_id,
        last,
    )


def _text(message: ag.UserMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    texts = [part.text for part in message.content if isinstance(part, ag.TextPart)]
    if len(texts) < len(message.content):
        detail = "A message holds only text. Give images to the task's form, in forwardedProps.errandry.inputs."
        raise ErrandryError("invalid_request", detail)
    return "\n".join(texts)


def _decision(payload: Any) -> Decision:
    verdict = _checked(Verdict, payload, 'The resume\'s payload, such as {"approved": true}')
    return Decision(
        decision="approve" if verdict.approved else "deny", arguments=verdict.edited_args, reason=verdict.reason
    )


def _checked(kind: type[M], given: Any, where: str) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise ErrandryError("invalid_request", f"{where}: {listing(validation_faults(error, given))}") from None
