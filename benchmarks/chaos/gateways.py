"""A client's side of HTTP: it resends and resumes, each time on any gateway."""

import asyncio
import uuid
from contextlib import suppress

import aiohttp
import orjson

from errandry.events import TERMINAL_TYPES

_BROKEN = (aiohttp.ClientError, TimeoutError)
# Shorter than the longest pause, so that a gateway wakes up holding requests that have been sent again elsewhere.
REQUEST_S = 5
_REQUEST = aiohttp.ClientTimeout(total=REQUEST_S)
# Longer than a heartbeat: reconnecting must not hide a stream that has stalled.
_STREAM = aiohttp.ClientTimeout(sock_connect=5, sock_read=60)


class Gateways:
    def __init__(self, session, urls, key, ledger, dice):
        self.session, self.key, self.ledger = session, key, ledger
        self._urls, self._dice = urls, dice

    def any_url(self):
        return self._dice.choice(self._urls)

    async def get(self, path):
        return (await self.send(path, None, {200}, method="GET"))[1]

    async def send(self, path, body, expected, key=None, method="POST"):
        """Sends until one of the `expected` statuses comes, and gives it with its body.

        `body` is JSON, or a function that makes a form or bytes.
        """
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        while True:
            with suppress(*_BROKEN):
                url, sent = self.any_url() + path, {"data": body()} if callable(body) else {"json": body}
                async with self.session.request(method, url, **sent, headers=headers, timeout=_REQUEST) as response:
                    content = await response.read()
                if response.status in expected:
                    return response.status, content and orjson.loads(content)
                self.note_refusal(response, content)
            self.ledger.counts["requests sent again"] += 1
            await asyncio.sleep(0.25)

    def note_refusal(self, response, content):
        if response.status != 503:
            self.ledger.surprises.append(f"{response.method} {response.url.path}: {response.status} {content.decode()}")


class Reader:
    """Follows one conversation. After each event it hangs up with the probability `drop_rate`, and resumes."""

    def __init__(self, gateways, conversation_id, dice, drop_rate):
        self.events = []
        self._gateways, self._dice, self._drop_rate = gateways, dice, drop_rate
        self._path = f"/v1/conversations/{conversation_id}/events"
        self._resumption = {}
        self._ended = {}
        self._some_ended = asyncio.Event()
        gateways.ledger.streams.append((conversation_id, self.events))

    async def follow(self):
        gateways = self._gateways
        while True:
            with suppress(*_BROKEN):
                url = gateways.any_url() + self._path
                async with gateways.session.get(url, headers=self._resumption, timeout=_STREAM) as response:
                    if response.status == 200:
                        gateways.ledger.counts["streams resumed"] += bool(self._resumption)
                        await self._read(response.content)
                    else:
                        gateways.note_refusal(response, await response.read())
            await asyncio.sleep(self._dice.uniform(0, 0.4))

    async def end_of(self, subject):
        """Gives the event that ended a turn or a schedule."""
        while subject not in self._ended:
            self._some_ended.clear()
            await self._some_ended.wait()
        return self._ended[subject]

    async def _read(self, content):
        pending = b""
        async for chunk in content.iter_any():
            *frames, pending = (pending + chunk).split(b"\n\n")
            for frame in frames:
                if frame.startswith(b":"):
                    continue
                fields = dict(line.split(b": ", 1) for line in frame.split(b"\n"))
                self._resumption = {"Last-Event-ID": fields[b"id"].decode()}
                self.events.append(event := orjson.loads(fields[b"data"]))
                if event["type"] in TERMINAL_TYPES:
                    self._gateways.ledger.turns_seen.add(event["turn_id"])
                if event["type"] in TERMINAL_TYPES or "schedule_id" in event:
                    self._ended[event.get("schedule_id") or event["turn_id"]] = event
                    self._some_ended.set()
                if self._dice.random() < self._drop_rate:
                    return
