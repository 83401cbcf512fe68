"""Asks a model for one of a few answers, and parses the answer even if the server ignores the schema."""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from errandry.tasks.trees.routes import caseless, folded

REMINDER = "Reply with exactly one of the allowed answers, and no other word."

_STATED = re.compile(r"""["']?answer["']?\s*[:=]\s*("(?:[^"\\]|\\.)*"|[^\n},]+)""", re.IGNORECASE)
_NEGATED = re.compile(r"(?:\b(?:not|no|never|pas|non|nicht)|n['’]t)\W+(?:(?:an?|the|about|une?|de)\s+)?$")


def choice_schema(choices: Sequence[str]) -> dict[str, Any]:
    answer = {"type": "string", "enum": list(choices)}
    return {"type": "object", "properties": {"answer": answer}, "required": ["answer"], "additionalProperties": False}


def instruction(choices: Sequence[str]) -> str:
    listed = ", ".join(orjson.dumps(choice).decode() for choice in choices)
    return f'Reply with JSON only, as {{"answer": ...}}, where the answer is one of: {listed}.'


def stated(choice: str) -> str:
    return f'{{"answer": {orjson.dumps(choice).decode()}}}'


def read_choice(reply: str, choices: Sequence[str]) -> str | None:
    """The choice that `reply` states or begins with, or the only one that it mentions. None if that is unclear."""
    if found := _STATED.search(reply):
        try:
            reply = str(orjson.loads(found[1]))
        except orjson.JSONDecodeError:
            reply = found[1]
    known = {folded(choice): choice for choice in choices}
    for part in (reply, re.split(r"[\n.,:;!]", reply.strip(), maxsplit=1)[0]):
        if folded(part) in known:
            return known[folded(part)]
    # Longest first, so that "not urgent" is not also counted as "urgent".
    names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    text = caseless(reply)
    mentions = re.finditer(rf"(?<!\w)(?:{names})(?!\w)", text)
    named = {hit[0] for hit in mentions if not _NEGATED.search(text[max(hit.start() - 20, 0) : hit.start()])}
    return known[named.pop()] if len(named) == 1 else None
