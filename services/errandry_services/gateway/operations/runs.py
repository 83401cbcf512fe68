"""What AG-UI, OpenAI's protocol and MCP share: send once, follow the turns through their calls, and attach again."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from errandry import events
from errandry.conversation.cursors import Cursor
from errandry.formats.jsontext import Json
from errandry.resources import Approval, Usage
from errandry.store import Refused, Unavailable, approvals, turns
from errandry.store.pages import is_id
from errandry_services.gateway.bodies import Decision, NewMessage
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.operations.approvals import decide
from errandry_services.gateway.operations.messages import send
from errandry_services.gateway.streaming import follow

Update = events.Event | Approval
"""An event, or a call that now waits for its decision."""


class Run:
    """The turns that one request waits for. If any is left after `follow`, the stream was closed early."""

    def __init__(self, caller: Caller, conversation_id: str, sequence: int, *, waits_for_staff: bool = False) -> None:
        """`sequence` is that of the last event before the request.

        A turn may wait for days behind a staff call or a pause. The run then ends, unless it `waits_for_staff`.
        """
        self.caller, self.conversation_id = caller, conversation_id
        self.turn_ids: set[str] = set()
        self.approval: Approval | None = None
        """The last call that was proposed, as the caller sees it."""
        self.ending: events.TurnCompleted | events.TurnFailed | events.TurnCancelled | None = None
        """The last event of the last turn that was awaited."""
        self.usage: list[Usage] = []
        """Of each turn that was followed to its end."""
        self._first_sequence, self._cursor = sequence, Cursor(conversation_id, sequence)
        self._waits_for_staff = waits_for_staff
        self._proposed = self._staff_approval_id = ""

    async def send(self, message: NewMessage, client_id: str | None = None, caller: Caller | None = None) -> Json:
        """Sends a message and awaits its turn. If the message is already stored, its existing turn is awaited."""
        accepted = await send(caller or self.caller, self.conversation_id, message, client_id)
        if accepted["conversation_id"] == self.conversation_id and accepted["turn_id"]:
            sequence = Cursor.parse(self.conversation_id, accepted["cursor"]).sequence
            if sequence >= self._first_sequence:
                self.turn_ids.add(accepted["turn_id"])
            else:
                await self.attach(accepted["turn_id"], sequence)
        return accepted

    async def decide(self, approval_id: str, decision: Decision) -> Json:
        """Decides a call, and awaits the turn that tells its outcome. The same decision may be sent again."""
        approval = await decide(self.caller, approval_id, decision)
        if approval["background"] and approval["status"] in ("approved", "running"):
            return approval  # The run must not last as long as the tool.
        if self.approval and self.approval.id == approval_id:
            self.approval = None
            self.turn_ids.add(approval["next_turn_id"])
        else:
            await self.attach(approval["next_turn_id"])
        return approval

    async def attach(self, turn_id: str, sequence: int = 0, *, retries: bool = True) -> None:
        """Replays a turn that an earlier request asked for, from after `sequence`. A failed one is run again."""
        caller = self.caller
        db, backlog = caller.gateway.db, caller.gateway.settings.limits.queued_turns
        while (turn := await turns.read(db, caller.tenant, turn_id))["retried_by"]:
            turn_id = turn["retried_by"]
        if turn["status"] == "failed" and retries:
            turn_id = (await turns.retry(db, caller.tenant, turn_id, backlog, None))["turn_id"]
        self.replay(turn_id, sequence)

    def replay(self, turn_id: str, sequence: int = 0) -> None:
        self._cursor.sequence = min(self._cursor.sequence, sequence)
        self.turn_ids.add(turn_id)

    def hold(self, approval: Approval) -> None:
        """Notes a pending call. If turns wait behind it, the one that tells its outcome is awaited before them."""
        self.approval = approval
        if approval.approver == "staff" and not approval.background:
            self._staff_approval_id = approval.id
            if not self._waits_for_staff:
                self.turn_ids.clear()

    async def read_approval(self, approval_id: str) -> Approval | None:
        """None unless it is this conversation's."""
        caller = self.caller
        with suppress(Refused):
            found = await approvals.read(caller.gateway.db, caller.tenant, approval_id) if is_id(approval_id) else None
            if found and found["conversation_id"] == self.conversation_id:
                return Approval.model_validate(caller.sees(Approval, found))
        return None

    async def follow(self, *, everything: bool = False) -> AsyncGenerator[list[Update], None]:
        """Yields what happens in the awaited turns, or else `everything` in the conversation, until they have ended.

        Only the first batch can raise a refusal. An empty one asks for a heartbeat.
        """
        if not self.turn_ids:
            return
        async with aclosing(follow(self.caller, self._cursor)) as arrivals:
            async for items in arrivals:
                batch: list[Update] = []
                try:
                    for item in items:
                        if self.turn_ids:
                            batch += await self._take(item.event, everything)
                except Unavailable:
                    yield batch
                    return
                if batch or not items:
                    yield batch
                if not self.turn_ids:
                    return

    async def _take(self, given: Json, everything: bool) -> list[Update]:
        event, is_awaited = events.parse_event(given), given["turn_id"] in self.turn_ids
        updates: list[Update] = [event] if is_awaited or everything else []
        match event:
            case events.ApprovalRequested():
                self._proposed = event.approval_id
            case events.ApprovalResolved() if event.approval_id == self._staff_approval_id:
                self.turn_ids.update(filter(None, [event.next_turn_id]))
                self.approval = None
            case events.ConversationUpdated(paused=True) if event.sequence > self._first_sequence:
                if not self._waits_for_staff:
                    self.turn_ids.clear()
            case events.TurnCompleted() | events.TurnFailed() | events.TurnCancelled():
                if is_awaited:
                    self.turn_ids.remove(given["turn_id"])
                    self.ending = event
                if isinstance(event, events.TurnCompleted) and event.usage and updates:
                    self.usage.append(event.usage)
                if given.get("outcome") == "approval" and (is_awaited or not self._waits_for_staff):
                    updates += await self._follow_call(is_awaited)
        return updates

    async def _follow_call(self, is_awaited: bool) -> list[Approval]:
        approval = await self.read_approval(self._proposed)
        if approval and approval.status == "pending":
            self.hold(approval)
            return [approval]
        if approval and is_awaited:
            self.approval = approval
            if approval.next_turn_id and not approval.background:
                self.turn_ids.add(approval.next_turn_id)
        return []
