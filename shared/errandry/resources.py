"""What the HTTP API answers with. The gateway documents these shapes, and the client parses them."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

Item = TypeVar("Item")


def _known(*values: str) -> WithJsonSchema:
    """Lists a text's values in the OpenAPI document. Any other is still read."""
    return WithJsonSchema({"type": "string", "enum": list(values)})


_RESULTS = ("succeeded", "failed", "unknown")
_NOT_RUN = ("denied", "expired", "superseded")

ApprovalStatus = Annotated[str, _known("pending", "approved", "running", *_RESULTS, *_NOT_RUN)]
RequestStatus = Annotated[str, _known("pending", "approved", "failed", "superseded")]
ResolvedStatus = Annotated[str, _known("approved", "failed", *_NOT_RUN)]
ResultStatus = Annotated[str, _known(*_RESULTS)]
StepStatus = Annotated[str, _known("failed", "unknown", *_NOT_RUN, "rejected", "done")]
Approver = Annotated[str, _known("user", "staff", "operator")]
RunBy = Annotated[str, _known("worker", "caller", "")]
Author = Annotated[str, _known("assistant", "user")]
Outcome = Annotated[str, _known("approval", "draft", "question", "message")]
SenderRole = Annotated[str, _known("user", "event", "agent")]


class Resource(BaseModel):
    """Statuses and codes are plain strings, and unknown fields are kept, so an old client can read a newer server."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Page(Resource, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last one.")


class Problem(Resource):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    code: str
    detail: str


class Source(Resource):
    title: str | None = None
    url: str | None = None
    page: int | None = Field(None, description="For a passage of a document that has pages.")


class FileError(Resource):
    code: str
    detail: str = Field(description="The cause and the cure, in words that an end user may be shown.")


class File(Resource):
    id: str
    name: str
    media_type: str = Field(description="As it was declared. Once it is `ready`, what the content really is.")
    size: int = Field(description="In bytes.")
    conversation_id: str | None = None
    status: Annotated[str, _known("uploaded", "processing", "ready", "failed")]
    error: FileError | None = None
    kind: Annotated[str, _known("document", "image", "audio")] | None = Field(None, description="Set once `ready`.")
    pages: int | None = None
    unread_pages: list[int] = Field([], description="The pages that are only a scan.")
    transcript: str | None = Field(None, description="A voice note's words, which its message's `text` also has.")
    expires_at: datetime | None = Field(None, description="When it is deleted, unless a message has it by then.")
    created_at: datetime


class Collection(Resource):
    name: str
    documents: int


class Document(Resource):
    """The latest version of a document."""

    collection: str
    name: str
    in_folder: bool = Field(description="It comes from the operator's tasks folder.")
    status: Annotated[str, _known("processing", "ready", "failed")]
    error: FileError | None
    is_searched: bool = Field(description="Whether this version or an earlier one is in service.")
    media_type: str
    size: int
    pages: int | None
    unread_pages: list[int] = Field(description="The pages that are only a scan.")
    created_at: datetime


class Passage(Resource):
    document: str = Field(description="Its name.")
    text: str
    page: int | None
    score: float = Field(description="From 0 to 1. It orders one search's passages, and means nothing across searches.")


class Passages(Resource):
    items: list[Passage]


class Draft(Resource):
    version: int
    task: str | None = None
    title: str | None
    text: str
    data: dict[str, Any] | None = Field(
        None, description="Meets the task's `output_schema`. Null without one, and on a version that a person edited."
    )
    author: Author
    sources: list[Source]
    created_at: datetime


class ErasedRepeat(Resource):
    credential: str
    key_id: str | None
    key_name: str | None
    decided_at: datetime


class Repeat(ErasedRepeat):
    """A later decision that agreed with the one that counts. It granted nothing, not even with `remember`."""

    decided_by: str
    reason: str | None
    remember: bool


class Approval(Resource):
    id: str
    conversation_id: str
    turn_id: str = Field(description="The turn that proposed the call.")
    status: ApprovalStatus
    url: str | None = Field(
        None,
        description="A consent link: whoever has it can decide this call. Null for a token, or with no `public_url`.",
    )
    proposed_by: Annotated[str, _known("model", "tree")] | None = None
    node: str | None = Field(None, description="The tree's node that proposed the call.")
    user_id: str | None = Field(None, description="The user for whom it was proposed.")
    task: str | None = None
    task_version: str | None = None
    reported_model: str | None = Field(None, description="That of the last turn, up to this one, that called a model.")
    tool: str
    run_by: RunBy = Field(description="`caller` if your backend does the work and posts the result. Empty for a token.")
    parameters: dict[str, Any] = Field(description="The JSON Schema that edited arguments must meet.")
    arguments: dict[str, Any]
    proposed_arguments: dict[str, Any]
    explanation: str
    approver: Approver = Field("user", description="`operator` if the tool needs no consent.")
    editable: list[str] = Field([], description="The arguments that a token may change.")
    bound: list[str] = Field([], description="The arguments that Errandry filled in, and that nobody may change.")
    background: bool = Field(False, description="Whether the conversation goes on while this call is open.")
    expires_at: datetime
    decided_by: str | None = Field(description="The name that came with the decision.")
    credential: str | None = Field(
        None,
        description="What made the decision: `key:NAME`, `token`, `link`, `elicitation`, `remembered`, `settings` or "
        "`expiry`.",
    )
    key_id: str | None = Field(None, description="Null for the operator's key, which has only a name.")
    key_name: str | None = Field(None, description="The key that decided, issued the token, or had consent remembered.")
    remember: bool | None = Field(None, description="Whether the decision also approved this tool's later calls.")
    remembered_from: str | None = Field(None, description="The approval whose decision was remembered for this one.")
    repeats: list[Repeat] = Field([], description="Later decisions that agreed, and granted nothing.")
    decided_at: datetime | None
    reason: str | None
    result: str | None
    sources: list[Source]
    settled_by: str | None = Field(description="Who posted the result, unless a worker recorded it.")
    next_turn_id: str | None
    created_at: datetime


class Usage(Resource):
    input_tokens: int
    output_tokens: int
    cached_input_tokens: int = Field(0, description="Those of `input_tokens` that the provider read from its cache.")
    cache_write_input_tokens: int = Field(0, description="Those of `input_tokens` that it wrote to its cache.")
    cost: Decimal | None = Field(None, description="An exact decimal in a string. Null if the model had no prices.")
    currency: str | None = None


class Partial(Resource):
    message: str | None
    title: str | None
    text: str | None


class Failure(Resource):
    code: str
    detail: str


class Feedback(Resource):
    rating: Annotated[str, _known("up", "down")]
    comment: str | None
    created_at: datetime


class Turn(Resource):
    id: str
    conversation_id: str
    status: Annotated[str, _known("queued", "running", "completed", "failed", "cancelled")]
    outcome: Outcome | None = Field(description="Set once completed.")
    message: str | None
    sources: list[Source] = Field([], description="The documents that `message` was written from.")
    facts: dict[str, Any] = Field({}, description="The conversation's facts after this turn. Empty unless completed.")
    draft: Draft | None
    approval: Approval | None
    partial: Partial | None
    usage: Usage | None
    error: Failure | None
    attempt: int
    task: str | None = Field(None, description="Null until an assistant has chosen, and if no task fits.")
    task_version: str | None = None
    model: str | None
    reported_model: str | None = Field(None, description="The provider's own name for the model that answered.")
    retry_of: str | None
    retried_by: str | None
    feedback: Feedback | None = None
    message_metadata: dict[str, Any] | None = Field(None, description="That of the message which caused the turn.")
    created_at: datetime
    started_at: datetime | None
    first_token_at: datetime | None
    ended_at: datetime | None


class Attempt(Resource):
    number: int
    model: str
    calls: list[dict[str, Any]] = Field(description="Each model call: the exact prompt, the reply and its seconds.")
    reply: str = Field(description="The raw, tagged reply.")
    error: Failure | None
    ended_at: datetime


class Accepted(Resource):
    conversation_id: str
    turn_id: str | None = Field(description="Null if the message starts no turn.")
    cursor: str = Field(description="Read events after this cursor to see the whole turn.")


class Step(Resource):
    node: str
    answer: str | None = None
    status: StepStatus | None = Field(
        None, description="Set where a tool did not succeed, a review was rejected, or a list ended."
    )


class ConversationSummary(Resource):
    id: str
    task: str
    task_version: str
    current_task: str | None = Field(None, description="The assistant's task served last. `draft` and `facts` are its.")
    external_id: str | None
    user: dict[str, Any]
    language: str | None
    metadata: dict[str, Any]
    paused: bool = Field(False, description="While it is, messages are stored and start no turn.")
    wanted_version: str | None = Field(
        None, description="`latest`, or a version that it will change to after its walk."
    )
    created_at: datetime
    updated_at: datetime


class Conversation(ConversationSummary):
    inputs: dict[str, Any]
    greeting: str | None
    facts: dict[str, Any] = Field({}, description="The checked values of the task's facts. Dates and times are ISO.")
    draft: Draft | None
    pending_approval: Approval | None = Field(description="The foreground one, or else the oldest in the background.")
    active_turn_id: str | None = Field(description="The turn that is running, or next to run.")
    path: list[Step] = Field(description="The nodes that a tree task has passed.")
    cursor: str


class Message(Resource):
    role: Annotated[str, _known("user", "event", "agent", "assistant", "tool")]
    text: str
    task: str | None = Field(None, description="The assistant's task that it belongs to, if any.")
    turn_id: str | None = Field(description="Null in imported history, and if the message started no turn.")
    action: str | None
    transcribed: bool
    attachments: list[File] = []
    sources: list[Source] = Field([], description="The documents that an assistant's message was written from.")
    approval_id: str | None
    tool: str | None
    arguments: dict[str, Any] | None
    proposed_arguments: dict[str, Any] | None = Field(None, description="Set if the approver edited `arguments`.")
    approver: Approver | None = None
    status: Annotated[str, _known(*_RESULTS, *_NOT_RUN, "waiting")] | None = Field(
        description="On a `tool` message, the status of the call."
    )
    metadata: dict[str, Any] | None = None
    draft_version: int | None
    created_at: datetime


class Schedule(Resource):
    id: str
    status: Annotated[str, _known("waiting", "fired", "cancelled", "failed")]
    next_at: datetime | None = Field(description="In the past while a firing is put off. Null once it has ended.")
    last_at: datetime | None = Field(description="The time that it last fired or failed for.")
    error: Failure | None = Field(description="Why a firing is put off, or why the last one failed.")
    conversation_id: str | None
    task: str | None = Field(description="Set if each firing opens a conversation, with the next three fields.")
    user: dict[str, Any] | None
    inputs: dict[str, Any] | None
    metadata: dict[str, Any] | None
    message: dict[str, Any]
    cron: str | None
    timezone: str | None
    cancel_on_reply: bool
    approval_id: str | None = Field(description="The call of `remind` that made it. Null if your backend did.")
    created_at: datetime


class FormOption(Resource):
    value: str
    label: str


class FormField(Resource):
    name: str = Field(description="Its key in a conversation's `inputs`.")
    type: Annotated[str, _known("text_area", "drop_down_list", "image", "multiple_images")]
    label: str
    placeholder: str | None
    options: list[FormOption]
    required: bool


class Action(Resource):
    name: str
    label: str
    arguments: list[str] = Field(description="The names of the arguments that it needs.")
    task: str | None = Field(description="The task on which it starts a new conversation.")
    needs_draft: bool


class TaskSummary(Resource):
    name: str = Field(description="The task's `name_for_system`.")
    version: str
    title: str
    description: str
    icon: str | None
    greeting: str | None
    form: list[FormField]
    actions: list[Action]
    tools: list[str]
    tasks: list[str] = Field([], description="If it is an assistant, the tasks that it chooses among.")
    languages: list[str]


class TaskDetail(TaskSummary):
    document: dict[str, Any]
    warnings: list[str]
    source: dict[str, Any] | None = Field(
        None, description="What was written, if it has `extends`. `document` then holds the base's fields too."
    )


class TaskChange(Resource):
    name: str
    change: Annotated[str, _known("created", "updated", "unchanged", "deleted")]
    version: str | None
    previous_version: str | None
    is_base: bool = Field(description="It is only for other tasks to extend, and is not served.")
    warnings: list[str]
    diff: str | None = Field(description="In a dry run, the fields that would change, for people to read.")


class PushResult(Resource):
    changes: list[TaskChange] = Field(description="By name. Tasks that change with their base are among them.")


class TaskVersion(Resource):
    number: int = Field(description="Counts the task's changes, from 1. A rollback is one too.")
    version: str
    created_at: datetime
    is_base: bool
    document: dict[str, Any] = Field(description="The whole task, with the fields that it inherited.")
    source: dict[str, Any] | None = Field(description="What was written, if it has `extends`.")


class Token(Resource):
    token: str
    expires_at: datetime


class Key(Resource):
    tenant: str
    name: str
    scopes: list[Annotated[str, _known("use", "tasks", "admin")]]


class Deleted(Resource):
    deleted: int = Field(description="How many conversations were deleted.")
    erasure_id: str | None = Field(None, description="The id of the record. Null if there was nothing to delete.")


class Erasure(Resource):
    id: str
    cause: Annotated[str, _known("user", "conversation", "retention")] = Field(
        description="What a key asked to delete, or else `retention`."
    )
    key_id: str | None
    key_name: str | None
    conversations: int = Field(description="How many were deleted.")
    approvals: int = Field(description="How many they had.")
    created_at: datetime


class ErasedApproval(Resource):
    id: str = Field(description="A new id, not the approval's.")
    erasure_id: str
    tool: str
    status: ApprovalStatus = Field(description="As it was when the conversation was deleted.")
    task: str | None
    task_version: str | None
    reported_model: str | None
    credential: str | None
    key_id: str | None
    key_name: str | None
    repeats: list[ErasedRepeat]
    decided_at: datetime | None = Field(description="When it was decided, or expired.")
    created_at: datetime = Field(description="When it was proposed.")


class ExportLine(Resource):
    type: str = Field(
        description="`conversation`, `remembered_consent`, `other_task`, `message`, `file`, `file_chunk`, `draft`, "
        "`turn`, `attempt`, `approval`, `summary`, `schedule`, `chat_request`, `event`, `delivery`, `token` or `end`."
    )
    conversation_id: str | None
    data: dict[str, Any]


class DailyUsage(Usage):
    day: date
    task: str
    model: str
    calls: int


class Webhook(Resource):
    id: str
    url: str
    types: list[str] | None = Field(description="The event types that it gets. Null: all but the deltas.")
    created_at: datetime


class CreatedWebhook(Webhook):
    secret: str = Field(description="Verifies signatures, per Standard Webhooks. It is shown only here.")


class Delivery(Resource):
    id: str = Field(description="Also the `webhook-id` header, the same on every try.")
    conversation_id: str
    sequence: int
    type: str
    status: Annotated[str, _known("pending", "delivered", "failed")]
    tries: int
    last_result: str | None
    next_try_at: datetime | None
    created_at: datetime


class Replayed(Resource):
    replayed: int = Field(description="How many deliveries will be sent again.")


class StatusFault(Resource):
    code: str = Field(description="Such as `postgres_disk_full`, `redis_differs` or `no_worker`.")
    detail: str


class Status(Resource):
    ready: bool
    faults: list[StatusFault] = Field([], description="Why it is not ready.")
    stores: dict[str, bool]
    workers: dict[str, int] = Field(description="How many workers of each role are alive.")
    backlog: int = Field(description="This tenant's queued turns.")
    flower_url: str | None = Field(description="Shown to admins.")
