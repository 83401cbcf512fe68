"""Bugs to plant in a run's own database, to show that the checker finds them."""

from typing import NamedTuple

from benchmarks.chaos import checks


class Plant(NamedTuple):
    kind: str
    """What the checker should then report."""
    routine: str
    right: str
    wrong: str


PLANTS = {
    "queue-is-forgotten": Plant(checks.LOST, "complete_turn", "PERFORM advance(t.conversation_id);", ""),
    "keys-are-not-kept": Plant(checks.DOUBLED, "store_answer", "BEGIN", "BEGIN RETURN _effects;"),
    "newest-first": Plant(checks.DISORDER, "advance", "ORDER BY exchange, step", "ORDER BY exchange DESC, step"),
    "every-tool-is-idempotent": Plant(
        checks.REPEATED, "propose", "BEGIN", "BEGIN _tool := _tool::jsonb || '{\"idempotent\": true}';"
    ),
    "denial-approves": Plant(checks.UNAPPROVED, "decide_approval", "ELSE 'denied'", "ELSE 'approved'"),
    "edits-are-ignored": Plant(
        checks.UNAPPROVED,
        "claim_call",
        "'fingerprint', 'arguments', a.arguments",
        "'fingerprint', 'arguments', a.proposed_arguments",
    ),
    "silent-reset": Plant(checks.STREAM, "reset_turn", "BEGIN", "BEGIN RETURN;"),
    "replay-skips-events": Plant(
        checks.STREAM,
        "events_after",
        "AND sequence > _sequence",
        "AND data ->> 'type' <> 'message.completed' AND sequence > _sequence",
    ),
    "doubt-is-failure": Plant(
        checks.RECORD, "finish_call", "end_try(a, _status,", "end_try(a, replace(_status, 'unknown', 'failed'),"
    ),
}


def plant(sql, name):
    _, routine, right, wrong = PLANTS[name]
    [found] = sql("SELECT pg_get_functiondef(%s::regproc) AS source", routine)
    if found["source"].count(right) != 1:
        raise LookupError(f"The routine {routine} has changed. Write the plant {name} anew.")
    sql(found["source"].replace(right, wrong))
