"""A conversation's events from a cursor on: each once and in order, whatever pub/sub loses or repeats."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import NamedTuple

from errandry.bus.keys import delta_log
from errandry.conversation.cursors import Cursor, bad_cursor
from errandry.events import EVENT_TYPES, OPENING_TYPES, TERMINAL_TYPES, Event
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import Refused, Unavailable, conversations
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.watches import Watch

HEARTBEAT_S = 15

_PAGE = 200
_SUBSCRIBE_S = 0.25


class StreamItem(NamedTuple):
    cursor: str
    event: Json
    encoded: bytes


async def follow(caller: Caller, cursor: Cursor) -> AsyncGenerator[list[StreamItem], None]:
    """Yields batches: the first at once, even if empty, and an empty one whenever a heartbeat is due.

    Only the first can raise a refusal. The stream ends when the conversation is deleted, the caller's credentials
    expire or are revoked, or the gateway stops.
    """
    with caller.gateway.watches.watch(caller.principal, cursor) as watch:
        follower = _Follower(caller, watch)
        # What is published before the subscription is confirmed must already be in what is read from the stores.
        await watch.inbox.wait(_SUBSCRIBE_S)
        async for batch in follower.catch_up():
            yield batch
        while not watch.closed:
            await watch.inbox.wait(HEARTBEAT_S)
            if not watch.inbox.stale:
                messages = watch.inbox.take()
                if (batch := follower.in_order(messages)) or not messages:
                    yield batch
                continue
            try:
                async for batch in follower.catch_up():
                    yield batch
            except Unavailable:
                watch.inbox.mark_stale()
                yield []  # A heartbeat, so that no proxy closes the stream while Postgres is down.
                await asyncio.sleep(0.5)
            except Refused:
                return


class _Follower:
    def __init__(self, caller: Caller, watch: Watch) -> None:
        self._caller, self._gateway, self._tenant = caller, caller.gateway, caller.tenant
        self._inbox, self._cursor = watch.inbox, watch.cursor
        self._live_turn: str | None = None

    async def catch_up(self) -> AsyncIterator[list[StreamItem]]:
        """Stored events from Postgres, then from Redis the deltas of the attempt that is under way."""
        gateway, cursor = self._gateway, self._cursor
        self._inbox.stale = False
        while True:
            async with gateway.watches.catching_up:
                found = await conversations.events_after(
                    gateway.db, self._tenant, cursor.conversation_id, cursor.sequence, _PAGE
                )
            if cursor.sequence > found["last_sequence"]:
                raise bad_cursor()
            batch = [each for event in found["events"] or () for each in self._stored(event, jsontext.dumps(event))]
            if cursor.sequence == found["last_sequence"]:
                break
            yield batch
        self._enter(found["turn_id"], found["stream"] or 0)
        if cursor.stream:
            async with gateway.watches.catching_up:
                deltas = await gateway.bus.entries(delta_log(cursor.conversation_id, cursor.stream), cursor.index)
            batch += self.in_order(deltas)
        yield batch

    def in_order(self, messages: Iterable[bytes]) -> list[StreamItem]:
        """Drops duplicates and voided deltas. Stops at a gap, and leaves the rest to `catch_up`."""
        cursor, batch = self._cursor, []
        for message in messages:
            event = jsontext.loads(message)
            if "sequence" in event:
                missing = event["sequence"] - cursor.sequence - 1
            elif event["stream"] == cursor.stream:
                missing = event["index"] - cursor.index - 1
            else:
                missing = 1 if event["stream"] > cursor.sequence else -1
            if missing > 0:
                self._inbox.mark_stale()
                break
            if missing == 0 and "sequence" in event:
                batch += self._stored(event, message)
            elif missing == 0:
                cursor.index += 1
                batch += self._visible_items(event, message)
        return batch

    def _stored(self, event: Json, encoded: bytes) -> list[StreamItem]:
        self._cursor.sequence = event["sequence"]
        if event["type"] in OPENING_TYPES:
            self._enter(event["turn_id"], event["sequence"])
        elif event["type"] in TERMINAL_TYPES and event["turn_id"] == self._live_turn:
            self._enter(None, 0)
        return self._visible_items(event, encoded)

    def _visible_items(self, event: Json, encoded: bytes) -> list[StreamItem]:
        """Empty if the caller sees nothing of the event."""
        if (seen := self._caller.sees(EVENT_TYPES.get(event["type"], Event), event)) is None:
            return []
        return [StreamItem(str(self._cursor), seen, encoded if seen is event else jsontext.dumps(seen))]

    def _enter(self, turn_id: str | None, stream: int) -> None:
        self._live_turn = turn_id
        if stream != self._cursor.stream:
            self._cursor.stream, self._cursor.index = stream, 0
