"""What a sample must hold. When a revision adds a table, a column or a kind of row, sample.py must make one."""

from errandry.events import EVENT_TYPES, StoredEvent

KINDS = {
    "turns.status": "queued running completed failed cancelled",
    "turns.outcome": "approval draft question message",
    "approvals.status": "pending approved running succeeded failed unknown denied expired superseded",
    "messages.role": "user event agent assistant tool",
    "drafts.author": "assistant user",
    "tokens.access": "read use",
    "deliveries.status": "pending delivered failed",
    "schedules.status": "waiting fired cancelled failed",
    "jobs.role": "llm parser tools caller files",
    "files.status": "uploaded processing ready failed",
    "files.kind": "document image audio",
    "case_runs.status": "running completed failed",
    "jobs.kind": "turn call summary cases conversion transcription",
    "jobs.stage": "waiting notified claimed",
    "events.data ->> 'type'": " ".join(name for name, kind in EVENT_TYPES.items() if issubclass(kind, StoredEvent)),
}


def missing_kinds(stack):
    for place, kinds in KINDS.items():
        table, column = place.split(".")
        found = {row["kind"] for row in stack.sql(f"SELECT DISTINCT {column} AS kind FROM {table}")}
        yield from (f"{place} = {kind}" for kind in kinds.split() if kind not in found)
    columns = stack.sql("SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'")
    probes = (f"SELECT '{t}.{c}' AS empty FROM {t} HAVING count({c}) = 0" for t, c in map(dict.values, columns))
    # The sample is made with tracing off.
    yield from (row["empty"] for row in stack.sql(" UNION ".join(probes)) if row["empty"] != "turns.trace")
