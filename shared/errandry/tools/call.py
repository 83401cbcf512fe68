"""One call of a tool: its context, its arguments and its outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from errandry.conversation.context import ToolSpec, User


@dataclass(frozen=True, slots=True)
class ToolContext:
    """The tenant, conversation and user of a call. `idempotency_key` is the approval's id, the same on every try."""

    tenant: str
    conversation_id: str
    user: User
    idempotency_key: str
    metadata: Mapping[str, Any] = field(default_factory=dict)


class ToolSource(TypedDict):
    title: str
    url: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """`failed` means never sent, or refused by the tool. `unknown` means that the call may have happened."""

    status: Literal["succeeded", "failed", "unknown"]
    result: str
    sources: Sequence[ToolSource] = ()


class ToolError(Exception):
    """How a Python tool refuses a call before acting on it. The call is `failed`, and the model reads the text.

    Any other exception makes the call `unknown`, and its text is shown to nobody.
    """


CHANGED = Outcome("failed", "Not run. The tool was changed or removed after this call was proposed.")


@dataclass(slots=True)
class Invocation:
    """A call in progress. An error makes it `unknown` if it was `sent`, and `failed` otherwise."""

    spec: ToolSpec
    arguments: Mapping[str, Any]
    context: ToolContext
    deadline: asyncio.Timeout
    sent: bool = False

    def allow(self, seconds: float) -> None:
        """Moves the deadline to `seconds` from now."""
        if not self.deadline.expired():
            self.deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    def sending(self) -> None:
        """Marks the call as sent and starts its timeout. Call this before the first byte can reach the tool."""
        if not self.sent:
            self.sent = True
            self.allow(self.spec.timeout_s)

    def broken(self, cause: str) -> Outcome:
        """The outcome when the tool gives no result: `unknown` if the call was sent, else `failed`."""
        if self.sent:
            return Outcome("unknown", f"{cause}. The call may or may not have taken effect.")
        return Outcome("failed", f"Not run. {cause}.")


@dataclass(frozen=True, slots=True)
class Tool:
    """`parameters` is the whole schema, with the bound arguments that `spec` leaves out.

    `origin` tells an operator where the tool is defined. `secrets` are redacted from its output.
    """

    spec: ToolSpec
    parameters: Mapping[str, Any]
    origin: str
    run: Callable[[Invocation], Awaitable[Outcome]]
    secrets: Sequence[str] = ()
