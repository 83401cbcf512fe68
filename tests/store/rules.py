"""The rules of order for one conversation, in plain Python: what the store is compared with."""

from dataclasses import dataclass, field

from errandry.conversation.context import ToolSpec
from errandry.store import Refused


@dataclass(eq=False)
class Turn:
    place: tuple[int, int]
    """Its exchange and its step."""
    status: str = "queued"
    attempt: int = 0
    lost: int = 0
    retry: "Turn | None" = None
    id: str | None = None


@dataclass(eq=False)
class Approval:
    turn: Turn
    tool: ToolSpec
    arguments: dict
    status: str = "pending"
    tries: int = 0
    overdue: bool = False
    id: str | None = None


@dataclass(eq=False)
class Conversation:
    id: str
    turns: list[Turn] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    trusted: set[str] = field(default_factory=set)
    drafts: int = 0
    claim: tuple[str, Turn | Approval, int] | None = None
    """The role, subject and number of the current claim."""

    @property
    def open_turns(self):
        return sorted((turn for turn in self.turns if turn.status in ("queued", "running")), key=lambda one: one.place)

    @property
    def head(self):
        """The one thing that may run now."""
        calls = [approval for approval in self.approvals if approval.status in ("approved", "running")]
        return None if self.awaits_staff else next(iter(calls + self.open_turns), None)

    @property
    def awaits_staff(self):
        return bool(self.pending and self.pending.tool.approver == "staff")

    @property
    def pending(self):
        return next((approval for approval in self.approvals if approval.status == "pending"), None)

    def accept(self, if_busy):
        if if_busy == "reject" and (self.head or self.awaits_staff):
            raise Refused("conversation_busy")
        for turn in self.open_turns if if_busy == "interrupt" else ():
            self.end(turn, "cancelled")
        self._drop_pending()
        self.turns.append(Turn((1 + max((turn.place[0] for turn in self.turns), default=0), 0)))

    def end(self, turn, status):
        if turn in self.open_turns:
            turn.status = status
            if self.claim and self.claim[1] is turn:
                self.claim = None

    def retry(self, turn):
        if turn.status != "failed":
            raise Refused("turn_not_failed")
        if not turn.retry:
            if any(one.place[0] > turn.place[0] and one.status in ("running", "completed") for one in self.turns):
                raise Refused("conversation_moved_on")
            self._drop_pending()
            turn.retry = self._follow(turn)

    def apply_retry(self, turn, action):
        self.claim = None
        turn.lost += action == "lose"
        if action == "fail" or turn.lost == 3:
            self.end(turn, "failed")
        else:
            turn.attempt += action in ("lose", "repair")

    def complete(self, turn, tool, arguments):
        self.end(turn, "completed")
        if not tool:
            self.drafts += 1
            return
        self.approvals.append(approval := Approval(turn, tool, arguments))
        if tool.needs_consent and tool.approver == "user" and self.open_turns:
            approval.status = "superseded"
        elif not tool.needs_consent or tool.name in self.trusted:
            self.decide(approval, True, arguments, remember=False)

    def decide(self, approval, approve, arguments, remember):
        if approval.status == "pending" and approval.overdue:
            approval.status = "expired"
        if approval.status in ("expired", "superseded"):
            raise Refused(f"approval_{approval.status}")
        if approval.status == "pending":
            approval.status, approval.arguments = "approved" if approve else "denied", arguments
            self.trusted |= {approval.tool.name} if approve and remember else set()
            self._follow(approval.turn)
        elif (approve, arguments) != (approval.status != "denied", approval.arguments):
            raise Refused("already_decided")

    def end_try(self, approval, status):
        self.claim = None
        doubtful = status == "unknown" or (status == "failed" and approval.tries > 1)
        if not (doubtful and approval.tool.idempotent and approval.tries < 3):
            approval.status = "unknown" if doubtful else status

    def _follow(self, turn):
        self.turns.append(Turn((turn.place[0], turn.place[1] + 1)))
        return self.turns[-1]

    def _drop_pending(self):
        if (approval := self.pending) and (approval.overdue or not self.awaits_staff):
            approval.status = "expired" if approval.overdue else "superseded"
