"""Steady traffic through whichever gateways are up, and the proof that each message was answered once."""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import httpx
import psycopg

from errandry.testing import Reply
from tests.support.scripts import question
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until

ANSWERS = """
SELECT asked.text,
       (SELECT array_agg(text) FROM messages WHERE conversation_id = asked.conversation_id
        AND exchange = asked.exchange AND role = 'assistant'),
       (SELECT array_agg(data ->> 'type') FROM events WHERE conversation_id = asked.conversation_id
        AND data ->> 'turn_id' = asked.turn_id::text
        AND data ->> 'type' IN ('turn.completed', 'turn.failed', 'turn.cancelled'))
FROM messages asked WHERE role = 'user' AND starts_with(text, %s)
"""


def echo(seconds: float) -> Any:
    """A script that repeats the user's message, and takes this long over it."""
    return lambda call: Reply(question(f"Was that {call.last_user}?"), token_s=seconds / 4)


class Traffic:
    """Each user sends a message, waits for its end and sends the next, for as long as the `with` block lasts.

    As behind a load balancer, each request goes to any of `gateways`, and to another if that one does not answer.
    """

    def __init__(self, gateways: Sequence[str], key: str, task: str, users: int) -> None:
        self.gateways, self.word = list(gateways), uuid.uuid4().hex
        self.answered: list[tuple[str, float, float]] = []
        """Each message, with when it was sent and when its turn was seen to end."""
        self.served: set[str] = set()
        self.refused = 0
        """Answers of 503."""
        self._task, self._users = task, users
        self._http = httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=3, trust_env=False)
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self._threads = ThreadPoolExecutor(self._users)
        self._talks = [self._threads.submit(self._talk, user) for user in range(self._users)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._threads.shutdown()
        self._http.close()
        for talk in self._talks:
            talk.result()

    def wait_for_more(self, count: int) -> None:
        goal = len(self.answered) + count
        wait_until(lambda: len(self.answered) >= goal, f"{count} more answers")

    def check(self, database_url: str) -> None:
        with psycopg.connect(database_url) as connection:
            stored = sorted(connection.execute(ANSWERS, [self.word]).fetchall())
        assert stored == sorted((text, [f"Was that {text}?"], ["turn.completed"]) for text, *_ in self.answered)

    def _talk(self, user: int) -> None:
        for number in itertools.takewhile(lambda _: not self._stopping.is_set(), itertools.count()):
            text, sent_at = f"{self.word} {user}.{number}", time.monotonic()
            body = {"task": self._task, "external_id": f"{self.word} {user}", "text": text}
            turn_id = self._request(sent_at, "POST", "/v1/messages", json=body, headers={"Idempotency-Key": text})[
                "turn_id"
            ]
            while not self._request(sent_at, "GET", f"/v1/turns/{turn_id}?wait=2")["ended_at"]:
                pass
            self.answered.append((text, sent_at, time.monotonic()))

    def _request(self, since: float, method: str, path: str, **options: Any) -> Any:
        while time.monotonic() < since + WAIT_TIMEOUT_S:
            gateway = random.choice(self.gateways)
            try:
                response = self._http.request(method, gateway + path, **options)
            except httpx.TransportError:
                time.sleep(0.02)
                continue
            if response.status_code != 503:
                self.served.add(gateway)
                return response.raise_for_status().json()
            self.refused += 1
        raise TimeoutError(f"Gave up on {method} {path}")
