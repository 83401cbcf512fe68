"""Wakeups as Celery messages (protocol 2, in kombu's Redis envelope).

Celery's own producer blocks, retries for as long as Redis is down, and costs twenty times the CPU. Written here,
a wakeup travels in the same batch as the events of its change, and the gateway need not load Celery.
"""

import base64
import uuid
from typing import NotRequired, TypedDict

import orjson

from errandry.formats.jsontext import Json
from errandry.runtime.roles import Role


class Wakeup(TypedDict):
    """Tells a worker that there may be work under this id. Losing or repeating one does no harm."""

    role: Role
    id: str
    options: NotRequired[Json]
    first: NotRequired[bool]
    """Whether it goes to the front of the queue."""


def envelope(wakeup: Wakeup) -> bytes:
    role, task_id = wakeup["role"], str(uuid.uuid4())
    return orjson.dumps(
        {
            "body": base64.b64encode(orjson.dumps([[wakeup["id"]], wakeup.get("options", {}), {}])).decode(),
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": {
                "lang": "py",
                "task": role,
                "id": task_id,
                "root_id": task_id,
                "argsrepr": f"({wakeup['id']!r},)",
                "kwargsrepr": "{}",
                "ignore_result": True,
            },
            "properties": {
                "correlation_id": task_id,
                "delivery_tag": task_id,
                "delivery_info": {"exchange": "", "routing_key": role},
                "body_encoding": "base64",
            },
        }
    )


def subject(message: bytes) -> str:
    """The id that a queued wakeup carries."""
    arguments = orjson.loads(base64.b64decode(orjson.loads(message)["body"]))[0]
    return str(arguments[0]) if arguments else ""
