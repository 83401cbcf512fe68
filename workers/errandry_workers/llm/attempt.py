"""The `Output` that a strategy writes to, and the record of what it did."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from errandry.bus.raw import RawWriter
from errandry.conversation.context import tool_specs, user_facing_tools
from errandry.conversation.partials import join_partial
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.replies.tags import TagParser
from errandry.store import attempts
from errandry.store.checkpoints import Checkpoints
from errandry.tasks.footers import Footer
from errandry_workers.claims import Claim, Stopped
from errandry_workers.worker import Worker


class RunningAttempt:
    def __init__(self, worker: Worker, claim: Claim, turn: Json) -> None:
        self.claim, self.turn = claim, turn
        self.models: list[str] = []
        self.raw = RawWriter(worker.bus, turn["conversation_id"], claim.number)
        self.parser_due_at = math.inf
        self.typed = False
        self.footer: Footer = None
        """These two are the task's, once it is loaded."""
        self._worker = worker
        self._user_facing = user_facing_tools(tool_specs(turn["tools"]))
        self.model = ""
        self.session: ModelSession | None = None
        self._choice_calls: list[Json] = []
        self._pieces: list[str] = []
        self._room = worker.settings.limits.reply_chars
        self._first_text_at: float | None = None
        self._checkpoints = Checkpoints(worker.db, claim.subject, claim.number, worker.lease_s, worker.retry)
        self._parser_notifications = 0

    @property
    def wrote(self) -> bool:
        return bool(self._pieces)

    def use(self, model: str, endpoint: Endpoint) -> ModelSession:
        session = ModelSession(endpoint)
        if budget := self.turn["notes"].get("budget"):
            session.prompt_tokens, session.reply_tokens = budget
        self.model, self.session = model, session
        return session

    def go_on_with(self, turn: Json) -> None:
        """`turn` is this one after an assistant's choice, whose usage has been stored."""
        self.turn, self._user_facing = turn, user_facing_tools(tool_specs(turn["tools"]))
        self._choice_calls, self.session = self.session.calls if self.session else [], None

    def smaller_budget(self) -> list[int]:
        """What the next attempt may spend on its prompt and its reply, after this one overflowed."""
        assert self.session
        self.session.shrink()
        return [self.session.prompt_tokens, self.session.reply_tokens]

    def notify_parser(self) -> None:
        turn = self.turn
        live = {key: turn[key] for key in ("tenant", "task", "conversation_id", "claim", "attempt", "stream")}
        live |= {"user_facing": self._user_facing, "typed": self.typed, "footer": self.footer}
        self._worker.bus.notify({"role": "parser", "id": turn["turn_id"], "options": {"live": live}})
        self.parser_due_at = time.monotonic() + min(2 * 1.5**self._parser_notifications, 30)
        self._parser_notifications += 1

    def write(self, text: str) -> None:
        if not text:
            return
        self._room -= len(text)
        if self._room < 0:
            limit = self._worker.settings.limits.reply_chars
            raise ErrandryError("reply_too_long", f"The reply passed {limit:,} characters (limits.reply_chars).")
        self._first_text_at = self._first_text_at or time.monotonic()
        self._pieces.append(text)
        self.raw.write(text)

    async def checkpoint(self, state: Mapping[str, Any] | None, events: Sequence[Mapping[str, Any]]) -> None:
        if not await self._checkpoints.save(state, events):
            raise Stopped("lost")

    def work(self, failed: bool) -> attempts.Work:
        reply, session = "".join(self._pieces), self.session
        return attempts.Work(
            model=self.model,
            calls=[*self._choice_calls, *(session.calls if session else ())],
            spent=session.spent() if session else None,
            reply=reply,
            first_token_ago_s=self._first_text_at and time.monotonic() - self._first_text_at,
            partial=join_partial(TagParser(self._user_facing, self.typed).feed(reply)) if failed else None,
            reported_model=session.reported_model if session else None,
        )
