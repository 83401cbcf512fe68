"""Bugs to plant in a run's own database, to show that the checker finds them."""

from typing import NamedTuple

from benchmarks.chaos import findings


class Plant(NamedTuple):
    kind: str
    """What the checker should then report."""
    routine: str
    right: str
    wrong: str


PLANTS = {
    "queue-is-forgotten": Plant(findings.LOST, "complete_turn", "PERFORM advance(t.conversation_id);", ""),
    "keys-are-not-kept": Plant(findings.DOUBLED, "store_answer", "BEGIN", "BEGIN RETURN _effects;"),
    "newest-first": Plant(findings.DISORDER, "advance", "ORDER BY exchange, step", "ORDER BY exchange DESC, step"),
    "every-tool-is-idempotent": Plant(
        findings.REPEATED, "propose", "BEGIN", "BEGIN _tool := _tool::jsonb || '{\"idempotent\": true}';"
    ),
    "denial-approves": Plant(findings.UNAPPROVED, "decide_approval", "ELSE 'denied'", "ELSE 'approved'"),
    "edits-are-ignored": Plant(
        findings.UNAPPROVED,
        "claim_call",
        "'fingerprint', 'arguments', a.arguments",
        "'fingerprint', 'arguments', a.proposed_arguments",
    ),
    "silent-reset": Plant(findings.STREAM, "reset_turn", "BEGIN", "BEGIN RETURN;"),
    "replay-skips-events": Plant(
        findings.STREAM,
        "events_after",
        "AND sequence > _sequence",
        "AND data ->> 'type' <> 'message.completed' AND sequence > _sequence",
    ),
    "doubt-is-failure": Plant(
        findings.RECORD, "finish_call", "end_try(a, _status,", "end_try(a, replace(_status, 'unknown', 'failed'),"
    ),
    "bursts-are-split": Plant(findings.DOUBLED, "join_turn", "BEGIN", "BEGIN RETURN NULL;"),
    "bursts-are-half-read": Plant(findings.LOST, "catch_up", "t := placed_in(t, latest);", ""),
    "pause-holds-nothing": Plant(findings.DISORDER, "advance", " AND NOT c.paused", ""),
    "news-supersedes": Plant(findings.RECORD, "append_message", "IF replies AND sender = 'user'", "IF replies"),
    "first-task-stays": Plant(
        findings.WRONG_TASK, "give_turn", "version := CASE", "_task := coalesce(c.current_task, _task); version := CASE"
    ),
    "files-are-not-awaited": Plant(findings.FILE, "awaits_files", "BEGIN", "BEGIN RETURN false;"),
    "transcripts-are-doubled": Plant(
        findings.FILE, "end_conversion", "add_transcript(f, 0)", "add_transcript(f, 0), add_transcript(f, 0)"
    ),
    "files-are-dropped": Plant(findings.FILE, "take_files", "RETURN ids;", "RETURN NULL;"),
    "knowledge-is-not-indexed": Plant(
        findings.FILE, "finish_conversion", "IF FOUND AND _index", "IF FOUND AND f.collection_id IS NULL AND _index"
    ),
    "chat-retries-are-new": Plant(findings.DOUBLED, "repeated_request", "BEGIN", "BEGIN RETURN NULL;"),
    "chats-miss-outcomes": Plant(findings.ADAPTER, "unseen_messages", "BEGIN", "BEGIN RETURN;"),
    "mcp-repeats-are-new": Plant(
        findings.DOUBLED, "accept_message", "BEGIN", "BEGIN _message := _message - 'client_id';"
    ),
    "cases-are-skipped": Plant(
        findings.CASES, "finish_case", "finish_job(_run, true)", "end_case_run(_run, 'completed', NULL)"
    ),
    "results-are-overwritten": Plant(findings.CASES, "finish_case", "number = _number", "number <= _number"),
    "schedules-fire-twice": Plant(
        findings.FIRING,
        "pass_schedule",
        "BEGIN",
        "BEGIN IF s.last_at IS NULL THEN UPDATE schedules SET last_at = next_at WHERE id = s.id; RETURN; END IF;",
    ),
}


def plant(sql, name):
    _, routine, right, wrong = PLANTS[name]
    [found] = sql("SELECT pg_get_functiondef(%s::regproc) AS source", routine)
    if found["source"].count(right) != 1:
        raise LookupError(f"The routine {routine} has changed. Write the plant {name} anew.")
    sql(found["source"].replace(right, wrong))
