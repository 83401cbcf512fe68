"""Following one turn to its end, and explaining every silence on the way."""

import queue
import threading
import time
from collections.abc import Iterator

from errandry import events
from errandry.client import Client
from errandry.errors import ErrandryError
from errandry_services.chat.reply import Reply
from errandry_services.chat.screen import Screen

TICK_S = 0.5
CHECK_S = 2
"""After this much silence, the gateway is asked whether a worker is missing."""


class Watch:
    """With a `patience_s`, a turn that is held up for so long is cancelled. Without, the person decides."""

    def __init__(self, client: Client, screen: Screen, patience_s: float | None) -> None:
        self._client, self._screen, self._patience_s = client, screen, patience_s
        self._activity = "Waiting for a worker"
        self._obstacle: str | None = None
        self._next_try: float | None = None
        """When a model that has held the turn up is called again."""
        self._heard = self._checked = self._held_since = time.monotonic()

    def follow(self, conversation_id: str, cursor: str, turn_id: str) -> Iterator[events.Event]:
        """Draws the turn and yields its events. Ctrl-C cancels the turn; a second one passes to the caller."""
        arrivals: queue.SimpleQueue[events.Event | BaseException] = queue.SimpleQueue()

        def read() -> None:
            try:
                for event in self._client.events(conversation_id, after=cursor, turn_id=turn_id):
                    arrivals.put(event)
            except Exception as error:  # Raised again below, in the thread that can show it.
                arrivals.put(error)

        threading.Thread(target=read, daemon=True).start()
        reply, cancelled = Reply(self._screen), False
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
                if self._patience_s is not None:
                    raise
                continue
            yield event
            if event.type in events.TERMINAL_TYPES:
                return

    def _note(self, event: events.Event) -> None:
        self._heard = time.monotonic()
        match event:
            case events.TurnWaiting():
                self._held_up(event.detail)
                self._next_try = self._heard + (event.retry_at - event.created_at).total_seconds()
            case events.TurnStarted():
                self._activity, self._obstacle = "The model is reading", None
            case events.TurnReset():
                self._activity = "The model is trying again"
            case events.ToolStarted():
                self._activity = f"Running {event.tool}"
            case events.NodeStarted():
                self._activity = f"Step {event.node}"
            case _:
                self._activity, self._obstacle, self._next_try = "The model is working", None, None

    def _explain_silence(self, conversation_id: str, turn_id: str) -> None:
        now = time.monotonic()
        if self._next_try is None and now - max(self._heard, self._checked) > CHECK_S:
            self._check_system(conversation_id)
        if self._obstacle is None:
            if now - self._heard > 1:
                self._screen.status(f"{self._activity} ({now - self._heard:.0f} s). Ctrl-C cancels.")
        elif self._out_of_patience(now):
            self._client.cancel(turn_id)
            raise ErrandryError("gave_up", f"Gave up after {self._patience_s:g} s. {self._obstacle}")
        else:
            self._screen.status(f"Still trying ({now - self._held_since:.0f} s). Ctrl-C cancels.")

    def _out_of_patience(self, now: float) -> bool:
        # Silence after the next try has begun may be a model that is back, and reading.
        still_down = self._next_try is None or now < self._next_try + TICK_S
        return still_down and self._patience_s is not None and now - self._held_since > self._patience_s

    def _check_system(self, conversation_id: str) -> None:
        self._screen.status("Checking on the system")
        status = self._client.status()
        self._checked = time.monotonic()
        missing = [role for role in ("llm", "parser") if not status.workers.get(role)]
        # Without Postgres, no worker is counted and no approval can be read.
        if (
            status.stores.get("postgres")
            and not status.workers.get("tools")
            and self._has_unstarted_call(conversation_id)
        ):
            missing.append("tools")
        down = [f"{store} does not answer" for store, up in status.stores.items() if not up]
        down = down or [f"no {role} worker is running" for role in missing]
        if down:
            self._held_up(f"The system is not ready: {', and '.join(down)}. See `errandry doctor`.")
        else:
            self._obstacle = None

    def _has_unstarted_call(self, conversation_id: str) -> bool:
        return any(self._client.approvals(status="approved", conversation_id=conversation_id))

    def _held_up(self, obstacle: str) -> None:
        if self._obstacle is None:
            self._held_since = time.monotonic()
        if obstacle != self._obstacle:
            self._screen.remark(f"Waiting. {obstacle}")
        self._obstacle = obstacle
