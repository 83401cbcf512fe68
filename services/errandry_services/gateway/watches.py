"""The open streams and waits of one gateway. None holds a database connection: one periodic query checks them all."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from errandry.bus import Bus
from errandry.bus.keys import events_channel
from errandry.bus.subscriber import Inbox
from errandry.conversation.cursors import Cursor
from errandry.store import Database, Refused, conversations, keys
from errandry.store.pool import POOL_SIZE
from errandry_services.gateway.credentials import Principal

SWEEP_PAUSE_S = 1.5

_IN_TRANSIT_S = 0.5


@dataclass(slots=True, eq=False)
class Watch:
    principal: Principal
    cursor: Cursor
    inbox: Inbox
    closed: bool = False

    def close(self) -> None:
        self.closed = True
        self.inbox.wake()


class Watches:
    def __init__(self, db: Database, bus: Bus, limit: int) -> None:
        self.catching_up = asyncio.Semaphore(POOL_SIZE // 2)
        """When all streams catch up at once, as after Redis returns, other routes still get a connection."""
        self._db, self._bus, self._limit = db, bus, limit
        self._open: set[Watch] = set()
        self._closing = False

    def __len__(self) -> int:
        return len(self._open)

    @contextmanager
    def watch(self, principal: Principal, cursor: Cursor) -> Iterator[Watch]:
        if len(self._open) >= self._limit:
            raise Refused("too_many_streams")
        with self._bus.inbox(events_channel(cursor.conversation_id)) as inbox:
            watch = Watch(principal, cursor, inbox, self._closing)
            self._open.add(watch)
            try:
                yield watch
            finally:
                self._open.discard(watch)

    def close_all(self) -> None:
        """Closes every stream, so that clients resume on another gateway."""
        self._closing = True
        for watch in self._open:
            watch.close()

    async def sweep(self) -> None:
        """Notices events that were committed but never published, and readers who may no longer read."""
        if not (watches := list(self._open)):
            return
        latest = await conversations.last_sequences(self._db, list({watch.cursor.conversation_id for watch in watches}))
        key_ids = list({watch.principal.key_id for watch in watches if watch.principal.key_id})
        revoked = await keys.revoked(self._db, key_ids) if key_ids else []
        # Lets events in transit arrive first: catching up would skip the deltas that come before them.
        await asyncio.sleep(_IN_TRANSIT_S)
        now = time.monotonic()
        for watch in watches:
            last = latest.get(watch.cursor.conversation_id)
            if last is None or watch.principal.key_id in revoked or watch.principal.expires_at < now:
                watch.close()
            elif last > watch.cursor.sequence:
                watch.inbox.mark_stale()
