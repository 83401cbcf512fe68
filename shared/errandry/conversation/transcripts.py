"""A conversation as a file: the export format, and what else can be imported."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from errandry.conversation.calls import CallStatus
from errandry.conversation.chat_logs import checked_exchange, messages_in
from errandry.conversation.summaries import Part
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import Diagnostic, listing, storage_diagnostics, validation_diagnostics
from errandry.formats.encoded import Base64
from errandry.formats.languages import checked_code
from errandry.formats.text import is_link

MAX_ATTACHMENTS = 20
"""Of one message, whether it is sent or imported."""
MAX_IMPORTED = {"messages": 200_000, "running_conversation": 100_000, "drafts": 100_000}
"""Exports have no limit."""


def _in_utc(moment: datetime) -> datetime:
    if not 1900 <= moment.year < 9999:
        raise ValueError("is outside the years 1900 to 9998. Correct it, or leave it out.")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _link(url: str | None) -> str | None:
    """Clients show sources as links, so an imported one is checked in the same way as a tool's source."""
    return url if url and is_link(url) else None


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class TranscriptPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TranscriptUser(TranscriptPart):
    id: str | None = None
    name: str | None = None
    company_knowledge: str | None = None
    timezone: str | None = None
    language: str | None = None
    vocabulary: list[str] | None = None


class TranscriptFile(TranscriptPart):
    id: str | None = Field(None, description="Without `data`, an import copies this file if the tenant still has it.")
    name: str = Field(max_length=1000)
    media_type: str | None = Field(None, max_length=255)
    size: int | None = None
    transcript: str | None = Field(None, description="A voice note's words, which the message's `text` has too.")
    data: Base64 | None = Field(None, description="In base64. An export has it for the latest 5 MB of files.")


class TranscriptSource(TranscriptPart):
    title: str | None = None
    url: Annotated[str | None, AfterValidator(_link)] = None
    page: int | None = None


class TranscriptMessage(TranscriptPart):
    """`tool` and `arguments` are the call that an assistant proposed, or that a `tool` message gives the result of.

    `proposed_arguments` is set if the approver edited them.
    """

    role: Literal["user", "event", "agent", "assistant", "tool"]
    text: str
    task: str | None = None
    action: str | None = None
    transcribed: bool = False
    attachments: list[TranscriptFile] = Field([], max_length=MAX_ATTACHMENTS)
    sources: list[TranscriptSource] = []
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    proposed_arguments: dict[str, Any] | None = None
    approver: Literal["user", "staff", "operator"] | None = None
    status: CallStatus | Literal["waiting"] | None = None
    under_way: bool = Field(False, description="The call was approved, and had no result yet.")
    draft_version: int | None = None
    metadata: dict[str, Any] | None = None
    created_at: Moment | None = None


class TranscriptDraft(TranscriptPart):
    version: int
    task: str | None = None
    title: str | None = None
    text: str
    data: dict[str, Any] | None = None
    author: Literal["assistant", "user"] = "assistant"
    sources: list[TranscriptSource] = []
    created_at: Moment | None = None


class TranscriptSummary(TranscriptPart):
    messages: int = Field(ge=1, description="How many messages it covers, from the first.")
    parts: dict[Part, Annotated[str, Field(max_length=20_000)]] = Field(
        description="Notes, by the role that they come from. `user` also has the assistant's replies."
    )


class TranscriptTask(TranscriptPart):
    name: str
    facts: dict[str, Any] = {}
    state: dict[str, Any] = {}


class Transcript(TranscriptPart):
    """History only: it holds no approval, so no imported file can make a tool run."""

    format: Literal["errandry.conversation"] = "errandry.conversation"
    format_version: Literal[1] = 1
    task: str | None = None
    user: TranscriptUser | None = None
    inputs: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    language: Annotated[str, AfterValidator(checked_code)] | None = None
    messages: list[TranscriptMessage]
    drafts: list[TranscriptDraft] = []
    summary: TranscriptSummary | None = None
    facts: dict[str, Any] = {}
    state: dict[str, Any] = Field({}, description="How far the task has come, as in a tree. Keep it as it is.")
    current_task: str | None = Field(None, description="The assistant's task served last. `facts` and `state` are its.")
    other_tasks: list[TranscriptTask] = Field([], max_length=1000, description="Its other tasks, the latest first.")


def read_transcript(document: Any) -> Transcript:
    """Reads an export, or a file with `main_conversation` and `running_conversation`. Raises `invalid_transcript`."""
    transcript, diagnostics = examine_transcript(document)
    if transcript is None:
        raise ErrandryError("invalid_transcript", listing(diagnostics))
    return transcript


def examine_transcript(document: Any) -> tuple[Transcript | None, list[Diagnostic]]:
    """The transcript, or else all that is wrong with it."""
    if not isinstance(document, dict) or not document.keys() & {"format", "messages", "running_conversation"}:
        return None, [
            Diagnostic((), "This is not a conversation. Give an export, or a file with running_conversation.")
        ]
    for name, limit in MAX_IMPORTED.items():
        if isinstance(items := document.get(name), list) and len(items) > limit:
            return None, [Diagnostic((name,), f"has more than {limit:,} items. Remove the oldest.")]
    if unstorable := storage_diagnostics(document):
        return None, unstorable
    try:
        if "running_conversation" in document:
            transcript = _HistoryFile.model_validate(document).transcript()
        else:
            transcript = Transcript.model_validate({key: value for key, value in document.items() if value is not None})
    except ValidationError as error:
        return None, validation_diagnostics(error, document)
    diagnostics = _broken_links(transcript)
    return None if diagnostics else transcript, diagnostics


def _broken_links(transcript: Transcript) -> list[Diagnostic]:
    diagnostics = [
        Diagnostic(("drafts", index, "version"), f"must be {index + 1}. Number the drafts from 1, in order.")
        for index, draft in enumerate(transcript.drafts)
        if draft.version != index + 1
    ]
    diagnostics += [
        Diagnostic(("drafts", index, "data"), "is on a user's edit, which has no data. Remove it.")
        for index, draft in enumerate(transcript.drafts)
        if draft.author == "user" and draft.data is not None
    ]
    names = [transcript.current_task, *(task.name for task in transcript.other_tasks)]
    diagnostics += [
        Diagnostic(("other_tasks", index, "name"), "is listed twice, or is the `current_task`. Remove one.")
        for index, name in enumerate(names[1:])
        if name in names[: index + 1]
    ]
    if transcript.summary and transcript.summary.messages > len(transcript.messages):
        detail = "is more than the file has. Correct it, or remove `summary` to have a new one written."
        diagnostics.append(Diagnostic(("summary", "messages"), detail))
    for index, message in enumerate(transcript.messages):
        if message.draft_version is not None and not 1 <= message.draft_version <= len(transcript.drafts):
            diagnostics.append(Diagnostic(("messages", index, "draft_version"), "names no draft. Add it to `drafts`."))
        if message.role not in ("assistant", "tool") and message.tool:
            diagnostics.append(
                Diagnostic(
                    ("messages", index, "tool"),
                    f"is on a message of the {message.role}. Only an assistant proposes calls.",
                )
            )
        if message.role in ("assistant", "tool") and message.attachments:
            diagnostics.append(Diagnostic(("messages", index, "attachments"), "are on a reply or a result. Move them."))
        if message.role == "tool":
            absent = [name for name in ("tool", "status") if not getattr(message, name)]
            diagnostics += [
                Diagnostic(("messages", index, name), "is missing from a tool's message. Add it.") for name in absent
            ]
    return diagnostics


class _HistoryFile(TranscriptPart):
    """`main_conversation` holds a system prompt and a greeting. The task supplies both, so neither is imported."""

    main_conversation: Any = None
    running_conversation: list[Annotated[str, AfterValidator(checked_exchange)]]

    def transcript(self) -> Transcript:
        said = messages_in(self.running_conversation)
        return Transcript(messages=[TranscriptMessage(role=role, text=text) for role, text in said])
