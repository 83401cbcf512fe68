"""One request's reply: what its client has not yet seen of the conversation, up to the end of its own turn."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from datetime import datetime

from errandry import events
from errandry.formats.jsontext import Json
from errandry.store import Refused, chats
from errandry.strategies import phrases
from errandry.tasks.parts import translated
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.chat_completions.data import data_text
from errandry_services.gateway.chat_completions.history import reply_hash
from errandry_services.gateway.chat_completions.reply import TextReply
from errandry_services.gateway.operations.runs import Run
from errandry_services.gateway.problems import BrokenReply


class Completion:
    def __init__(self, caller: Caller, accepted: Json, begun_reply: str, data_schema: Json | None) -> None:
        """`accepted` is what `chats.accept` gives. With a `data_schema`, the reply is a draft's data if it has one."""
        self.id, self.conversation_id = accepted["id"], accepted["conversation_id"]
        self.created_at = self._shown_until = datetime.fromisoformat(accepted["created_at"])
        self.turn_id: str | None = accepted["turn_id"]
        self.approval_id: str | None = None
        """The last call that the reply proposes, and that waits for a decision."""
        self.is_refusal = False
        """JSON was asked for, but the task answered in words, as with a question."""
        self.run = Run(caller, self.conversation_id, accepted["sequence"])
        self._caller, self._accepted, self._begun_reply, self._data_schema = caller, accepted, begun_reply, data_schema
        self._reply = TextReply(follows_text=bool(begun_reply))
        self._data: Json | None = None

    async def pieces(self, *, is_live: bool, is_retry: bool) -> AsyncGenerator[str, None]:
        """The reply's text, which is whole only if nothing is raised. An empty piece asks for a heartbeat.

        Unless it `is_live`, it holds no delta, and so survives a turn's reset.
        """
        accepted, run, is_text = self._accepted, self.run, self._data_schema is None
        shows_deltas = is_live and is_text
        if self.turn_id and not accepted["is_held"]:
            if accepted["is_repeat"]:
                await run.attach(self.turn_id, accepted["sequence"], retries=not is_retry)
            else:
                run.turn_ids.add(self.turn_id)
        sent, unsent = [self._begun_reply], [*self._unseen()]
        async with aclosing(run.follow(everything=True)) as arrivals:
            async for updates in arrivals:
                for update in updates:
                    if isinstance(update, events.Event) and (shows_deltas or not isinstance(update, events.DeltaEvent)):
                        unsent += self._show(update)
                # The last text waits until the reply is on record, since its client may answer at once.
                if run.turn_ids and is_text and unsent:
                    sent.append("".join(unsent))
                    unsent.clear()
                    yield sent[-1]
                elif not updates:
                    yield ""
        self._check_ending()
        if accepted["awaits_staff"] and not (unsent or sent[1:]):
            unsent += self._reply.paragraphs(translated(phrases.AWAITING_STAFF, accepted["language"]))
        last = "".join(unsent)
        if self._data_schema is not None and self._data is not None:
            last = await self._caller.share.call(data_text, self._data, self._data_schema)
        self.is_refusal = not is_text and self._data is None
        await chats.finish(self._caller.gateway.db, self.id, reply_hash("".join([*sent, last])), self._shown_until)
        yield last

    def _unseen(self) -> Iterator[str]:
        for message in self._accepted["unseen"]:
            draft, approval_id = message["draft"] or {}, message["approval_id"]
            link = approval_id and not self._caller.principal.is_token and self._caller.gateway.links.url(approval_id)
            self._data, self.approval_id = draft.get("data"), approval_id or self.approval_id
            yield from self._reply.paragraphs(message["text"], draft.get("title"), draft.get("text"), link or None)

    def _show(self, event: events.Event) -> Iterator[str]:
        if isinstance(event, events.StoredEvent):
            self._shown_until = event.created_at
        if event.turn_id and event.turn_id == self._accepted["skipped_turn_id"]:
            return
        match event:
            case events.TurnStarted():
                self._data = None
            case events.DraftCompleted() if event.turn_id:
                self._data = event.data
            case events.ApprovalRequested(status="pending"):
                self.approval_id = event.approval_id
            case events.ApprovalResolved() if event.approval_id == self.approval_id:
                self.approval_id = None
            case events.TurnCompleted():
                self.turn_id = event.turn_id
        yield from self._reply.show(event)

    def _check_ending(self) -> None:
        ending = self.run.ending
        if self.run.turn_ids:
            raise Refused("stream_closed")
        if isinstance(ending, events.TurnFailed):
            raise BrokenReply(ending.error.code, ending.error.detail)
        if isinstance(ending, events.TurnCancelled):
            raise Refused("turn_cancelled")
        self._reply.check_whole()
