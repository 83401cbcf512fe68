"""Asks a model for one of a few answers, and parses the answer even if the server ignores the schema."""

import re
from collections.abc import Sequence

import orjson

from errandry.tasks.trees.routes import folded

REMINDER = "Reply with exactly one of the allowed answers, and no other word."

_STATED = re.compile(r"""["']?answer["']?\s*[:=]\s*("(?:[^"\\]|\\.)*"|[^\n},]+)""", re.IGNORECASE)


def instruction(choices: Sequence[str]) -> str:
    listed = ", ".join(orjson.dumps(choice).decode() for choice in choices)
    return f'Reply with JSON only, as {{"answer": ...}}, where the answer is one of: {listed}.'


def stated(choice: str) -> str:
    return f'{{"answer": {orjson.dumps(choice).decode()}}}'


def read_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The choice that `reply` states or begins with. One inside a sentence does not count, since it may be negated."""
    if found := _STATED.search(reply):
        try:
            reply = str(orjson.loads(found[1]))
        except orjson.JSONDecodeError:
            reply = found[1]
    known = {folded(choice): choice for choice in choices}
    parts = (reply, re.split(r"[\n.,:;!]", reply.strip(), maxsplit=1)[0])
    return next((known[folded(part)] for part in parts if folded(part) in known), None)
