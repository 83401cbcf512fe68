"""The scripted server's record of the requests that it received."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False, slots=True)
class Call:
    """One request. Times are `time.monotonic()`; `hung_up` says that the client left before the reply's end."""

    path: str
    body: dict[str, Any]
    headers: Mapping[str, str] = field(repr=False)
    started_at: float
    ended_at: float | None = None
    hung_up: bool = False
    client_port: int = 0

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The chat messages; none on `/completions`."""
        messages: list[dict[str, Any]] = self.body.get("messages", [])
        return messages

    @property
    def text(self) -> str:
        """The prompt, or the text of every message, one after another."""
        return "\n".join(map(_text, self.messages)) if self.messages else self.body.get("prompt", "")

    @property
    def last_user(self) -> str:
        """The text of the last user message."""
        return next((_text(message) for message in reversed(self.messages) if message["role"] == "user"), "")


@dataclass(frozen=True, slots=True)
class Refused:
    """A request that broke the provider's rules, and so never reached the script."""

    body: Any = field(repr=False)
    status: int
    message: str


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


class Record:
    """Has the `requests` in arrival order, their `count`, the number `open` now, and the `peak` number open."""

    def __init__(self, keep: bool) -> None:
        self.requests: list[Call] = []
        self.count = 0
        self.open = 0
        self.peak = 0
        self._keep = keep
        self._changed = threading.Condition()

    def wait_for_requests(self, count: int = 1, timeout_s: float = 30) -> list[Call]:
        """Blocks until `count` requests have arrived, and returns all so far."""
        self._wait(lambda: self.count >= count, timeout_s, f"{count} requests")
        return list(self.requests)

    def wait_until_idle(self, timeout_s: float = 30) -> None:
        """Blocks until no call is open."""
        self._wait(lambda: self.open == 0, timeout_s, "every call to end")

    def _wait(self, condition: Callable[[], bool], timeout_s: float, what: str) -> None:
        with self._changed:
            if not self._changed.wait_for(condition, timeout_s):
                raise TimeoutError(f"Waited {timeout_s:g} s for {what}: {self.count} came and {self.open} are open.")

    def _begin(self, call: Call) -> None:
        with self._changed:
            if self._keep:
                self.requests.append(call)
            self.count += 1
            self.open += 1
            self.peak = max(self.peak, self.open)
            self._changed.notify_all()

    def _end(self) -> None:
        with self._changed:
            self.open -= 1
            self._changed.notify_all()
