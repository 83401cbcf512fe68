"""The models of request bodies, and the parameters that lists share."""

from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar

from fastapi import Depends, Query
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from errandry.conversation.transcripts import MAX_ATTACHMENTS
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import listing, validation_diagnostics
from errandry.formats.encoded import Base64
from errandry.formats.languages import checked_code
from errandry.formats.zones import checked_zone
from errandry.store.pages import Days, Paging, is_id

M = TypeVar("M", bound=BaseModel)

MAX_METADATA_BYTES = 16_384
MAX_PUSHED_TASKS = 1000
MAX_TASK_TEXT_CHARS = 1_000_000


def _small(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(jsontext.dumps(metadata)) > MAX_METADATA_BYTES:
        raise ValueError(f"is larger than {MAX_METADATA_BYTES:,} bytes. Keep an id here, and the rest in your system.")
    return metadata


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Write something.")
    return text


def _an_id(text: str) -> str:
    if not is_id(text):
        raise ValueError("is not an id. Use one that the gateway gave you.")
    return text


Identifier = Annotated[str, Field(min_length=1, max_length=255)]
MessageText = Annotated[str, AfterValidator(_not_blank)]
Id = Annotated[str, AfterValidator(_an_id)]
Language = Annotated[str, Field(max_length=35), AfterValidator(checked_code)]
DraftVersion = Annotated[StrictInt, Field(ge=1, lt=2**31)]
Metadata = Annotated[dict[str, Any], AfterValidator(_small)]
TaskText = Annotated[str, Field(max_length=MAX_TASK_TEXT_CHARS, description="A task's file, in YAML or JSON.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


def checked(kind: type[M], given: Any, where: str) -> M:
    """Validates what an adapter has made of another protocol's request."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise ErrandryError("invalid_request", f"{where}: {listing(validation_diagnostics(error, given))}") from None


class UserProfile(Body):
    id: Identifier | None = Field(None, description="Your id for this person. Memory search and deletion go by it.")
    name: str | None = Field(None, max_length=255)
    company_knowledge: str | None = Field(None, max_length=50_000)
    timezone: Annotated[str, Field(max_length=64), AfterValidator(checked_zone)] | None = Field(
        None, description="A name such as `Europe/Paris`, or an offset such as `UTC+8` or `+05:30`."
    )
    language: Language | None = None
    vocabulary: list[Annotated[str, Field(min_length=1, max_length=100)]] | None = Field(
        None, max_length=200, description="Names and terms that their voice notes may hold, the likeliest first."
    )


class NewConversation(Body):
    task: Identifier = Field(description="A task's `name_for_system`.")
    external_id: Identifier | None = Field(None, description="Your own id for the conversation, such as a ticket's.")
    user: UserProfile | None = None
    inputs: dict[str, Any] | None = Field(None, description="The task's form, filled in.")
    metadata: Metadata | None = None
    task_version: Literal["latest"] | None = Field(None, description="`latest` follows each update of the task.")


class ConversationChanges(Body):
    user: UserProfile | None = Field(None, description="Only the fields that are given change. Null removes one.")
    metadata: Metadata | None = Field(None, description="Only the keys that are given change. Null removes one.")
    language: Language | None = Field(None, description="Sets `user.language`. Null follows the user's messages again.")
    task_version: Identifier | None = Field(None, description="A version, or `latest` to follow each update.")
    paused: StrictBool | None = None
    reply: StrictBool | None = Field(
        None, description="If this ends a pause, a turn answers what the user wrote since the last reply, if anything."
    )

    @model_validator(mode="after")
    def _replies_after_a_pause(self) -> Self:
        if self.reply and self.paused is not False:
            raise ValueError("has `reply`, which works only as a pause ends. Send it with `paused` set to false.")
        return self


class ActionCall(Body):
    name: Identifier
    arguments: dict[str, Any] | None = None
    draft_version: DraftVersion | None = Field(
        None, description="The version to work on, if not the latest. Unless it is handed off, it is restored first."
    )


class NewAttachment(Body):
    file_id: Id | None = Field(None, description="That of an upload. Or give `data`.")
    name: str | None = Field(None, max_length=1000)
    media_type: str | None = Field(None, max_length=255)
    data: Base64 | None = Field(None, description="The file, in base64.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.file_id is None) == (self.data is None) or (self.file_id and (self.name or self.media_type)):
            raise ValueError("needs either `file_id` alone, or `data` with a `name`.")
        return self


class _Message(Body):
    role: Literal["user", "event", "agent"] = Field(
        "user", description="`event` is news for the model, and `agent` a colleague's words. Both need a key."
    )
    attachments: list[NewAttachment] = Field([], max_length=MAX_ATTACHMENTS, description="`text` is then optional.")
    text: str | None = None
    action: ActionCall | None = None
    transcribed: StrictBool = Field(False, description="The text comes from speech, and may be misheard.")
    if_busy: Literal["queue", "reject", "interrupt"] = "queue"
    reply: StrictBool | None = Field(None, description="Whether it starts a turn. Default: unless the role is `agent`.")
    debounce_s: float = Field(0, ge=0, le=600, strict=True, description="How long its turn waits for more messages.")
    use_task: Identifier | None = Field(None, description="The task of an assistant that is to serve its turn.")

    @field_validator("text")
    @classmethod
    def _has_words(cls, text: str | None, info: ValidationInfo) -> str | None:
        """Chat front ends send an empty text with a file that has no caption."""
        if text is None or (info.data.get("attachments") != [] and not text.strip()):
            return None
        return _not_blank(text)

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.text is None and not self.attachments) == (self.action is None):
            raise ValueError("needs either `text`, `attachments` or both, or else `action`.")
        if self.action and (self.role != "user" or self.reply is False or self.debounce_s):
            raise ValueError("has an `action`, which is the user's and is answered at once. Send `text` instead.")
        if self.use_task and not (self.role != "agent" if self.reply is None else self.reply):
            raise ValueError("has `use_task`, but starts no turn. Leave that out, or set `reply` to true.")
        return self


class NewMessage(_Message):
    metadata: Metadata | None = Field(
        None, description="Your own data. Its turn's events have it as `message_metadata`."
    )


class MessageWithFacts(NewMessage):
    """No route's body: the adapter that makes one has checked `facts`, and has added their lines to `text`."""

    facts: dict[str, Any]


class PushedMessage(_Message, NewConversation):
    message_metadata: Metadata | None = Field(None, description="The message's. Here `metadata` is the conversation's.")
    external_id: Identifier = Field(
        description="Your own id for the conversation. Later, `user`, `inputs` and `metadata` must agree with its own."
    )

    @property
    def message(self) -> NewMessage:
        return NewMessage.model_construct(
            **{name: getattr(self, name) for name in _Message.model_fields}, metadata=self.message_metadata
        )


class NewFeedback(Body):
    rating: Literal["up", "down"]
    comment: str | None = Field(None, max_length=10_000)


class DraftEdit(Body):
    base_version: StrictInt = Field(ge=0, lt=2**31, description="The version that was edited; 0 if there is none yet.")
    title: str | None = Field(None, max_length=1000, description="Unset keeps the title.")
    text: MessageText


class DraftRestore(Body):
    version: DraftVersion
    base_version: DraftVersion | None = Field(None, description="If given, 409 unless this is the latest version.")


class NewToken(Body):
    access: Literal["read", "use"] = Field(
        "use", description="`use` also sends, edits, cancels, and decides the user's calls."
    )
    ttl_s: float = Field(900, ge=1, le=86400, strict=True)


class Decision(Body):
    decision: Literal["approve", "deny"]
    arguments: dict[str, Any] | None = Field(
        None, description="Run the call with these instead. A token may change only those that are `editable`."
    )
    reason: str | None = Field(None, max_length=10_000, description="The model is told the reason for a denial.")
    remember: StrictBool = Field(False, description="Approve this tool's later calls in this conversation too.")
    decided_by: Identifier | None = Field(None, description="Who decided. Default: `key:NAME`. A token cannot set it.")


class CallResult(Body):
    status: Literal["succeeded", "failed"]
    result: str = Field("", description="What the model is told. It is cut at `tools.max_output_chars`.")


class Push(Body):
    tasks: list[dict[str, Any]] = Field(
        min_length=1, max_length=MAX_PUSHED_TASKS, description="The content of each task's or base's file."
    )
    prune: StrictBool = Field(False, description="Also delete the tenant's own tasks that are not among these.")
    dry_run: StrictBool = Field(False, description="Answer with the differences, and change nothing.")


class Rollback(Body):
    version: Identifier = Field(description="A `version` from the task's history.")
    number: StrictInt | None = Field(
        None, ge=1, lt=2**31, description="Which entry, if several have that version. Default: the newest."
    )
    base_revision: Identifier | None = Field(None, description="If given, 409 unless the task has this `revision`.")


class NewTaskText(Body):
    text: TaskText
    base_revision: Identifier | None = Field(description="The `revision` that was edited. Null for a new task.")


class TextToCheck(Body):
    text: TaskText
    name: Identifier | None = Field(None, description="The name that it is to be saved under, if that is known.")


class NewTrial(Body):
    text: TaskText
    user: UserProfile | None = None
    inputs: dict[str, Any] | None = Field(None, description="The task's form, filled in.")
    metadata: Metadata | None = None


async def _paging(
    after: Annotated[str | None, Query(max_length=255, description="The last page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Paging:
    return Paging(after or None, limit)


Paged = Annotated[Paging, Depends(_paging)]


async def _days(
    since: Annotated[date | None, Query(description="The first day included, in UTC, by `created_at`.")] = None,
    until: Annotated[date | None, Query(description="The last day included.")] = None,
) -> Days:
    if since and until and since > until:
        raise ErrandryError("invalid_request", "`since` is later than `until`. Swap them.")
    return Days(since, until)


Dated = Annotated[Days, Depends(_days)]
