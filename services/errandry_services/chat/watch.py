"""Follows one turn to its end, and says what it is waiting for whenever no events arrive."""

import queue
import threading
import time
from collections.abc import Iterator

from errandry import events
from errandry.client import Client
from errandry.errors import ErrandryError
from errandry.resources import Approval
from errandry_services.chat.reply import ReplyView
from errandry_services.chat.screen import Screen

TICK_S = 0.5
CHECK_S = 2
"""After this much silence, the gateway is asked whether a worker is missing."""


class WaitsForStaffError(ErrandryError):
    """A turn cannot start until an earlier call is decided."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(
            "waits_for_staff",
            f"Your message waits until staff decide a call of {approval.tool}. "
            f"To decide it: errandry chat --resume {approval.conversation_id}",
        )
        self.approval_id = approval.id


class TurnWatcher:
    """Cancels a turn that is blocked for longer than `timeout_s`. If that is None, only the user cancels."""

    def __init__(self, client: Client, screen: Screen, timeout_s: float | None, has_files: bool) -> None:
        self._client, self._screen, self._timeout_s = client, screen, timeout_s
        self._activity = "Reading the files" if has_files else "Waiting for a worker"
        self._wait_reason: str | None = None
        self._next_try: float | None = None
        """When the worker will call a busy or unreachable model again."""
        self._last_event_at = self._checked_at = self._waiting_since = time.monotonic()

    def follow(self, conversation_id: str, cursor: str, turn_id: str) -> Iterator[events.Event]:
        """Draws the turn and yields its events. Ctrl-C cancels the turn; a second one is raised to the caller."""
        arrivals: queue.SimpleQueue[events.Event | BaseException] = queue.SimpleQueue()

        def read() -> None:
            try:
                for event in self._client.events(conversation_id, after=cursor, turn_id=turn_id):
                    arrivals.put(event)
            except Exception as error:  # Raised again below, in the thread that can show it.
                arrivals.put(error)

        threading.Thread(target=read, daemon=True).start()
        reply, cancelled = ReplyView(self._screen), False
        while True:
            try:
                try:
                    event = arrivals.get(timeout=TICK_S)
                except queue.Empty:
                    self._explain_silence(conversation_id, turn_id)
                    continue
                if isinstance(event, BaseException):
                    raise event
                self._note(event)
                reply.show(event)
            except KeyboardInterrupt:
                if cancelled:
                    raise
                cancelled = True
                self._client.cancel(turn_id)
                if self._timeout_s is not None:
                    raise
                continue
            yield event
            if event.type in events.TERMINAL_TYPES:
                return

    def _note(self, event: events.Event) -> None:
        self._last_event_at = time.monotonic()
        match event:
            case events.TurnWaiting():
                self._note_wait(event.detail)
                self._next_try = self._last_event_at + (event.retry_at - event.created_at).total_seconds()
            case events.TurnStarted():
                self._activity, self._wait_reason = "The model is reading", None
            case events.TurnReset():
                self._activity = "The model is trying again"
            case events.ToolStarted():
                self._activity = f"Running {event.tool}"
            case events.NodeStarted():
                self._activity = f"Step {event.node}"
            case events.AttachmentProcessed():
                self._wait_reason = None
            case _:
                self._activity, self._wait_reason, self._next_try = "The model is working", None, None

    def _explain_silence(self, conversation_id: str, turn_id: str) -> None:
        now = time.monotonic()
        if self._next_try is None and now - max(self._last_event_at, self._checked_at) > CHECK_S:
            self._check_system(conversation_id, turn_id)
        if self._wait_reason is None:
            if now - self._last_event_at > 1:
                self._screen.status(f"{self._activity} ({now - self._last_event_at:.0f} s). Ctrl-C cancels.")
        elif self._timed_out(now):
            self._client.cancel(turn_id)
            raise ErrandryError("gave_up", f"Gave up after {self._timeout_s:g} s. {self._wait_reason}")
        else:
            self._screen.status(f"Still trying ({now - self._waiting_since:.0f} s). Ctrl-C cancels.")

    def _timed_out(self, now: float) -> bool:
        # Once the next try has begun, silence may mean that the model is back and is reading the prompt.
        still_down = self._next_try is None or now < self._next_try + TICK_S
        return still_down and self._timeout_s is not None and now - self._waiting_since > self._timeout_s

    def _check_system(self, conversation_id: str, turn_id: str) -> None:
        status = self._client.status()
        self._checked_at = time.monotonic()
        if status.stores.get("postgres"):
            for approval in self._client.approvals(status="pending", conversation_id=conversation_id):
                if (
                    approval.approver == "staff"
                    and not approval.background
                    and self._client.turn(turn_id).status == "queued"
                ):
                    raise WaitsForStaffError(approval)
        missing = [role for role in ("llm", "parser") if not status.workers.get(role)]
        # Without Postgres, no worker is counted and no approval can be read.
        if (
            status.stores.get("postgres")
            and not status.workers.get("tools")
            and self._has_unstarted_call(conversation_id)
        ):
            missing.append("tools")
        if status.stores.get("postgres") and not status.workers.get("files") and self._has_unread_file(conversation_id):
            missing.append("files")
        down = [fault.detail.partition(". ")[0] for fault in status.faults if fault.code != "no_worker"]
        down = down or [f"no {role} worker is running" for role in missing]
        if down:
            self._note_wait(f"The system is not ready: {', and '.join(down)}. See `errandry doctor`.")
        else:
            self._wait_reason = None

    def _has_unstarted_call(self, conversation_id: str) -> bool:
        return any(self._client.approvals(status="approved", conversation_id=conversation_id))

    def _has_unread_file(self, conversation_id: str) -> bool:
        messages = self._client.messages(conversation_id)
        return any(file.status == "processing" for message in messages for file in message.attachments)

    def _note_wait(self, reason: str) -> None:
        if self._wait_reason is None:
            self._waiting_since = time.monotonic()
        if reason != self._wait_reason:
            self._screen.notice(f"Waiting. {reason}")
        self._wait_reason = reason
