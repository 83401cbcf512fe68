"""Tool calls, and what an erasure keeps of them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from errandry.resources.base import Resource, Source, known

UNENDED = ("pending", "approved", "running")
RESULTS = ("succeeded", "failed", "unknown")
NOT_RUN = ("denied", "expired", "superseded")
ApprovalStatus = Annotated[str, known(*UNENDED, *RESULTS, *NOT_RUN)]
RequestStatus = Annotated[str, known("pending", "approved", "failed", "superseded")]
ResolvedStatus = Annotated[str, known("approved", "failed", *NOT_RUN)]
ResultStatus = Annotated[str, known(*RESULTS)]
Approver = Annotated[str, known("user", "staff", "operator")]
RunBy = Annotated[str, known("worker", "caller", "")]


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
    proposed_by: Annotated[str, known("model", "tree")] | None = None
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
    trial: bool = Field(False, description="Whether it is a trial's. No customer has asked for it.")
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
