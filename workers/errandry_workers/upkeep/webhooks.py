"""Sends due webhook deliveries. Each endpoint has its own few places, so a slow or dead one holds up no other."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import aiohttp
import orjson
from standardwebhooks import Webhook

from errandry import chores
from errandry.effects import Json
from errandry.store import Unavailable, webhooks
from errandry.tools import web
from errandry_workers.worker import Worker

TIMEOUT_S = 15
PLACES = 8

_POLL_S = 0.5
_REST_S = 1
"""A place stays taken this long after a failure, so an endpoint that refuses at once costs little."""


class Sender:
    def __init__(self, worker: Worker, session: aiohttp.ClientSession) -> None:
        self.under_way: dict[asyncio.Task[None], str] = {}
        self._worker, self._session = worker, session

    async def send_due(self) -> None:
        """Starts all that there is a place for, then waits until a place is free or it is time to look again."""
        self.under_way = {task: webhook for task, webhook in self.under_way.items() if not task.done()}
        sending = Counter(self.under_way.values())
        for delivery in await webhooks.take_due(self._worker.db, PLACES, sending, 2 * TIMEOUT_S):
            self.under_way[asyncio.create_task(self._deliver(delivery))] = delivery["webhook_id"]
        if self.under_way:
            await asyncio.wait(self.under_way, timeout=_POLL_S, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(_POLL_S)

    async def _deliver(self, delivery: Json) -> None:
        delivered, result = await self._post(delivery)
        with suppress(Unavailable):  # It will be sent again.
            await webhooks.record(self._worker.db, delivery["id"], delivered, result)
        if not delivered:
            await asyncio.sleep(_REST_S)

    async def _post(self, delivery: Json) -> tuple[bool, str]:
        body, now = orjson.dumps(delivery["event"]), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery["id"],
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(delivery["secret"]).sign(delivery["id"], now, body.decode()),
        }
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                self._session.post(delivery["url"], data=body, headers=headers, allow_redirects=False) as response,
            ):
                return 200 <= response.status < 300, f"HTTP {response.status}"
        except TimeoutError:
            return False, f"No answer came within {TIMEOUT_S} s"
        except aiohttp.ClientError as error:
            return False, web.cause(error)
        except ValueError:
            return False, "The address is not a valid http or https URL"


@asynccontextmanager
async def sending_webhooks(worker: Worker) -> AsyncIterator[None]:
    async with web.guarded_session(worker.settings.webhook_networks) as session:
        sender = Sender(worker, session)
        looking = asyncio.create_task(chores.repeat(sender.send_due, 0.01))
        try:
            yield
        finally:
            looking.cancel()
            await asyncio.wait([looking, *sender.under_way], timeout=5)
