"""Bells as Celery messages (protocol 2, in kombu's Redis envelope).

Celery's own producer blocks, retries for as long as Redis is down, and costs twenty times the CPU. Written here,
a bell travels in the same batch as the events of its change, and the gateway need not load Celery.
"""

import base64
import uuid

import orjson

from errandry.effects import Bell


def envelope(bell: Bell) -> bytes:
    role, task_id = bell["role"], str(uuid.uuid4())
    return orjson.dumps(
        {
            "body": base64.b64encode(orjson.dumps([[bell["id"]], bell.get("options", {}), {}])).decode(),
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": {
                "lang": "py",
                "task": role,
                "id": task_id,
                "root_id": task_id,
                "argsrepr": f"({bell['id']!r},)",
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
    """The id that a queued message rings for."""
    arguments = orjson.loads(base64.b64decode(orjson.loads(message)["body"]))[0]
    return str(arguments[0]) if arguments else ""
