"""One call of a tool: what it is given, and what comes of it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from errandry.situation import ToolSpec, User


@dataclass(frozen=True, slots=True)
class ToolContext:
    """Whom a call is for. `idempotency_key` is the approval's id, the same on every try."""

    tenant: str
    conversation_id: str
    user: User
    idempotency_key: str
    metadata: Mapping[str, Any] = field(default_factory=dict)


class Source(TypedDict):
    title: str
    url: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """`failed` means never sent, or refused by the tool. `unknown` means that the call may have happened."""

    status: Literal["succeeded", "failed", "unknown"]
    result: str
    sources: Sequence[Source] = ()


CHANGED = Outcome("failed", "Not run. The tool was changed or removed after this call was proposed.")


@dataclass(slots=True)
class Call:
    """A call under way. Whether it was `sent` decides what a fault makes of it."""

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
        """To be called before the first byte can reach the tool, whose time counts from here."""
        if not self.sent:
            self.sent = True
            self.allow(self.spec.timeout_s)

    def broken(self, cause: str) -> Outcome:
        """The outcome when the tool gives no verdict of its own."""
        if self.sent:
            return Outcome("unknown", f"{cause}. The call may or may not have taken effect.")
        return Outcome("failed", f"Not run. {cause}.")


@dataclass(frozen=True, slots=True)
class Tool:
    """`origin` tells an operator where it is defined. `secrets` are struck from whatever it returns."""

    spec: ToolSpec
    origin: str
    run: Callable[[Call], Awaitable[Outcome]]
    secrets: Sequence[str] = ()
