"""The HTTP API as a test uses it: plain httpx and plain dictionaries, so that the wire format itself is tested."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from tests.support.waiting import WAIT_TIMEOUT_S, wait_until

Json = dict[str, Any]
TERMINAL = ("turn.completed", "turn.failed", "turn.cancelled")


@dataclass(frozen=True)
class Frame:
    id: str
    event: str
    data: Json


class EventStream:
    """An open SSE response. `frames` holds all that was read so far."""

    def __init__(self, response: httpx.Response) -> None:
        self.response = response
        self.frames: list[Frame] = []
        self._chunks = response.iter_bytes()
        self._pending = b""

    def until(self, *wanted: str | Callable[[Frame], object], timeout_s: float = WAIT_TIMEOUT_S) -> list[Frame]:
        """Reads on, through the first frame that has one of these types or passes one of these tests."""
        start, deadline = len(self.frames), time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            frame = self._read_block()
            if frame and any(one(frame) if callable(one) else one == frame.event for one in wanted):
                return self.frames[start:]
        raise TimeoutError(f"No {wanted} among {[frame.event for frame in self.frames[start:]]}")

    def until_end(self, turn_id: str | None = None, timeout_s: float = WAIT_TIMEOUT_S) -> list[Frame]:
        """Reads on, through the terminal event of this turn, or of any."""
        return self.until(
            lambda frame: frame.event in TERMINAL and turn_id in (None, frame.data["turn_id"]), timeout_s=timeout_s
        )

    def _read_block(self) -> Frame | None:
        while b"\n\n" not in self._pending:
            if (chunk := next(self._chunks, None)) is None:
                raise EOFError(f"The stream ended after {[frame.event for frame in self.frames]}")
            self._pending = (self._pending + chunk).replace(b"\r\n", b"\n")
        block, self._pending = self._pending.split(b"\n\n", 1)
        lines = (line.partition(":") for line in block.decode().split("\n"))
        fields = {name: value.removeprefix(" ") for name, _, value in lines}
        if "data" not in fields:
            return None
        self.frames.append(Frame(fields["id"], fields["event"], json.loads(fields["data"])))
        return self.frames[-1]


class Api:
    """One gateway and one key. `http` is for requests that may be refused; the other methods fail on a refusal."""

    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = url, key
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=WAIT_TIMEOUT_S, trust_env=False)

    def get(self, path: str, **params: Any) -> Any:
        return _accepted(self.http.get(path, params=params or None)).json()

    def post(self, path: str, body: Json | None = None) -> Any:
        return _accepted(self.http.post(path, json=body)).json()

    def status(self) -> Json:
        """Empty while the gateway does not answer."""
        try:
            response = self.http.get("/v1/status")
        except httpx.TransportError:
            return {}
        return response.json() if response.is_success else {}

    def conversation(self, task: str, **fields: Any) -> str:
        """Starts one, and gives its id."""
        return self.post("/v1/conversations", {"task": task, **fields})["id"]

    def send(self, conversation_id: str, text: str | None = None, **fields: Any) -> Json:
        """Gives `{turn_id, cursor, ...}`, without waiting."""
        body = fields if text is None else {"text": text, **fields}
        return self.post(f"/v1/conversations/{conversation_id}/messages", body)

    def wait_turn(self, turn_id: str) -> Json:
        """The turn, once it has ended in any way."""

        def ended() -> Json | None:
            turn = self.get(f"/v1/turns/{turn_id}", wait=5)
            return None if turn["status"] in ("queued", "running") else turn

        return wait_until(ended, f"the end of turn {turn_id}")

    def say(self, conversation_id: str, text: str | None = None, **fields: Any) -> Json:
        """Sends a message, and gives its ended turn."""
        return self.wait_turn(self.send(conversation_id, text, **fields)["turn_id"])

    def decide(self, approval_id: str, decision: str = "approve", **fields: Any) -> Json:
        return self.post(f"/v1/approvals/{approval_id}/decision", {"decision": decision, **fields})

    @contextmanager
    def events(
        self, conversation_id: str, after: str | None = None, *, last_event_id: str | None = None
    ) -> Iterator[EventStream]:
        with self.http.stream(
            "GET",
            f"/v1/conversations/{conversation_id}/events",
            params={"after": after} if after else None,
            headers={"Last-Event-ID": last_event_id} if last_event_id else None,
        ) as response:
            yield EventStream(_accepted(response))


def _accepted(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        request = response.request
        raise AssertionError(f"{request.method} {request.url.path}: {response.status_code} {response.read().decode()}")
    return response
