"""Everything that a strategy knows when it writes one turn's reply, and where that reply goes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any, Literal, Protocol

from errandry.conversation.calls import Finish, ToolCall
from errandry.formats.rows import from_row
from errandry.formats.zones import time_zone

if TYPE_CHECKING:
    from errandry.tasks.model import Task

APP_CONTEXT = "context from the user's app"
"""The one input that can change between turns. The spaces keep its name out of a template's reach."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as models and approvers see it. `fingerprint` changes whenever its definition does.

    `bind` maps the arguments that Errandry fills in to their sources; `parameters` leaves them out. `editable` names
    the arguments that a token may change. `tenants` may name the tool in their own tasks, and `*` stands for all.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    kind: str = "http"
    timeout_s: float = 30
    approval_ttl_s: float = 86400
    idempotent: bool = False
    needs_consent: bool = True
    fingerprint: str = ""
    approver: Literal["user", "staff"] = "user"
    editable: Sequence[str] = ()
    bind: Mapping[str, str] = field(default_factory=dict)
    tenants: Sequence[str] = ()
    background: bool = False

    @property
    def awaits_staff(self) -> bool:
        """Whether a call waits for a staff decision. The user is told so in a separate message."""
        return self.approver == "staff" and self.needs_consent

    @property
    def awaits_user(self) -> bool:
        return self.approver == "user" and self.needs_consent

    def unbound(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """`arguments` without those that Errandry fills in."""
        return {name: value for name, value in arguments.items() if name not in self.bind}


def user_facing_tools(offered: Sequence[ToolSpec] | None) -> list[str] | None:
    """The tools whose calls are explained to the user, or None if every explanation is theirs to read.

    `offered` is None once the tool calls are used up. The model may then still explain a call to staff.
    """
    names = [tool.name for tool in offered or () if tool.approver != "staff"]
    return None if offered is not None and len(names) == len(offered) else names


def tool_specs(rows: Iterable[Mapping[str, Any]] | None) -> list[ToolSpec] | None:
    return None if rows is None else [from_row(ToolSpec, row) for row in rows]


@dataclass(frozen=True, slots=True)
class User:
    id: str | None = None
    name: str | None = None
    company_knowledge: str | None = None
    timezone: str | None = None
    language: str | None = None
    vocabulary: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class CurrentDraft:
    version: int
    title: str | None
    text: str
    data: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Attachment:
    """`error` is the code of a file that could not be read. `tokens` is None for a text too long to keep whole."""

    id: str
    name: str
    kind: Literal["document", "image", "audio"] | None = None
    error: str | None = None
    tokens: int | None = None
    unread_pages: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class Excerpt:
    """What a prompt holds of one file: all of it, parts of it, an image, or why there is nothing.

    `remark` is empty for a whole one, `parts`, `unseen`, `left_out`, or the code of the file's error. `exchange` is
    that of its message, 0 for the form's image, and None for what was found for this turn.

    `source` is how a reply cites a passage of the task's knowledge, and `coverage` is the share of the user's question
    that it holds.
    """

    name: str
    text: str = ""
    image: str | None = None
    remark: str = ""
    exchange: int | None = None
    source: Mapping[str, Any] | None = None
    coverage: float | None = None
    unread_pages: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class Entry:
    """One stored message. An exchange is a message that came in, and all that it caused; they are numbered from 1.

    - `user`: `action` is set if a UI action wrote the text. The action `start` has an empty text.
    - `event`: news from the backend, which the user has not seen. `agent`: what a colleague has written to the user.
    - `assistant`: `text` is what the user was shown, without tags. `call` is the tool call that it proposed, and
      `draft_version` the draft that it wrote. Only the current draft's text is available, in `TurnContext.draft`.
    - `tool`: the result of `call`. `status` is the approval's (`succeeded`, `failed`, `unknown`, `denied`, `expired`
      or `superseded`), and `text` the tool's output, its error, or the reason given for a denial. If the conversation
      went on before there was a result, `status` is `waiting`, and the result begins a later exchange.
    """

    role: Literal["user", "event", "agent", "assistant", "tool"]
    text: str
    exchange: int = 1
    action: str | None = None
    transcribed: bool = False
    call: ToolCall | None = None
    status: str | None = None
    draft_version: int | None = None
    created_at: datetime | None = None
    """When it was stored. A message that waited in the queue is older than the reply that precedes it."""
    seen_until: datetime | None = None
    """Set if its sender had not been shown the replies after this time."""
    is_reminder: bool = False
    """Whether this event holds the user's own reminder, whose words are not the backend's."""
    has_turn: bool = True
    """False for a message that asked for no reply, or came during a pause."""
    task: str | None = None
    """In an assistant's conversation, the task that it belongs to, if any."""
    attachments: Sequence[Attachment] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Checked values that came with a user's message, which no model need read. `text` ends with a line for each."""


@dataclass(frozen=True, slots=True)
class Repair:
    """A reply that could not be used, and what was wrong with it, in words meant for the model."""

    reply: str
    problem: str


@dataclass(frozen=True, slots=True)
class TurnContext:
    """`history` holds the latest whole exchanges, oldest first, and ends with what this turn answers.

    `state` is what the strategy last kept (JSON). `tools` is empty once a message has used up its tool calls, and
    while a foreground call is open. `open_calls` wait for a decision or a result. `summary` sums up what has left
    the window.

    In a conversation on an `assistant`, `task` is the one that serves the turn, or else the assistant itself.
    `errandry.conversation.scope` then moves the entries of other tasks from `history` to `others`. `other_draft` is the
    latest draft of another task. A turn that no task serves has the assistant's `tasks`, and may have to ask which of
    the `undecided` ones the user means.
    """

    task: "Task"
    history: Sequence[Entry]
    now: datetime
    persona: str
    turn_id: str = ""
    tools: Sequence[ToolSpec] = ()
    user: User = User()
    inputs: Mapping[str, Any] = field(default_factory=dict)
    language: str | None = None
    draft: CurrentDraft | None = None
    state: Mapping[str, Any] = field(default_factory=dict)
    repair: Repair | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    open_calls: Sequence[ToolCall] = ()
    summary: str | None = None
    assistant: "Task | None" = None
    others: Sequence[Entry] = ()
    other_draft: CurrentDraft | None = None
    tasks: Sequence["Task"] = ()
    undecided: Sequence["Task"] = ()
    excerpts: Sequence[Excerpt] = ()
    """Of the conversation's files and the task's knowledge, the most wanted first."""

    @property
    def user_zone(self) -> tzinfo | None:
        try:
            return time_zone(self.user.timezone) if self.user.timezone else None
        except ValueError:
            # The gateway checked the name, but this machine's zone database may be older than the gateway's.
            return None

    @property
    def local_now(self) -> datetime:
        """`now` on the user's clock, if their zone is known."""
        return self.now.astimezone(zone) if (zone := self.user_zone) else self.now


class Output(Protocol):
    """Where a strategy writes its tagged reply."""

    def write(self, text: str) -> None:
        """Adds to the reply, which the user sees as it grows."""

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        """Commits `state` at once, together with `events` (each has a `type`), so that it outlives a crash."""


@dataclass(frozen=True, slots=True)
class Ending:
    """How a reply ended. `state` and `facts`, unless None, are committed with the reply, and only if it is accepted.

    `facts` are all of the task's checked facts as they stand after this turn. `sources` are those of the excerpts
    that the reply was written from. A strategy that does not know leaves None.
    """

    finish: Finish = "stop"
    state: Mapping[str, Any] | None = None
    facts: Mapping[str, Any] | None = None
    sources: Sequence[Mapping[str, Any]] | None = None
