"""A thread with a long past, written straight into Postgres, and the rows that one more turn reads."""

import json

import psycopg

# Every fifth exchange has a look-up and a draft. A long and a short thread end in the same messages.
_PAST = """
WITH steps AS (
    SELECT c.id, tenant, task, task_version, e, %(exchanges)s - e AS back, mod(%(exchanges)s - e, 5) = 0 AS drafts,
           (e - 1) / 5 + 1 AS version, id_at(clock_timestamp()) AS turn, id_at(clock_timestamp()) AS approval
    FROM conversations c, generate_series(1, %(exchanges)s) e WHERE c.id = %(id)s
), turns AS (
    INSERT INTO turns (id, conversation_id, tenant, task, task_version, exchange, step, status, outcome, attempt,
                       stream, input_tokens, output_tokens, started_at, ended_at)
    SELECT turn, id, tenant, task, task_version, e, 0, 'completed', 'message', 1, 3 * e - 2, 1, 1, now(), now()
    FROM steps
), attempts AS (
    INSERT INTO attempts (turn_id, claim, number, model, calls, reply) SELECT turn, 0, 1, 'default', '[]', '' FROM steps
), messages AS (
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id)
    SELECT id, e, p, (ARRAY['user', 'assistant'])[p + 1],
           'This is what was said at the time about the heating, the stairs and the keys, in note ' || back || '.', turn
    FROM steps, generate_series(0, 1) p
), drafts AS (
    INSERT INTO drafts SELECT id, version, 'Old', 'An old note.', 'assistant', '[{"title": "A page"}]',
                              now(), NULL, task
    FROM steps WHERE drafts
), approvals AS (
    INSERT INTO approvals (id, conversation_id, tenant, turn_id, exchange, step, tool, spec, proposed_arguments,
                           arguments, explanation, status, expires_at, decided_by, next_turn_id, result, sources)
    SELECT approval, id, tenant, turn, e, 0, 'read_page', '{}', '{}', '{}', '', 'succeeded', now(), 'someone', turn,
           'A page', jsonb_build_array(jsonb_build_object('title', 'Page ' || e)) FROM steps WHERE drafts
), summaries AS (
    INSERT INTO summaries SELECT id, '{"user": "User says the heating is loud."}', e FROM steps WHERE back = 0
)
INSERT INTO events SELECT id, 3 * e - s, '{"type": "turn.completed"}' FROM steps, generate_series(0, 2) s
"""
_ROWS_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')"""


def add_past(database_url, conversation_id, messages):
    with psycopg.connect(database_url) as connection:
        connection.execute(_PAST, {"id": conversation_id, "exchanges": messages // 2})


def rows_read(database_url, conversation_id, history_tokens):
    """By statement, the rows and index entries read by a turn that drafts and proposes. It is rolled back."""
    read = {}
    with psycopg.connect(database_url) as connection, connection.transaction(force_rollback=True):

        def call(routine, *arguments):
            [before] = connection.execute(_ROWS_READ).fetchone()
            marks = ", ".join(["%s"] * len(arguments))
            given = [json.dumps(each) if isinstance(each, dict) else each for each in arguments]
            [result] = connection.execute(f"SELECT {routine}({marks})", given).fetchone()
            read[routine] = int(connection.execute(_ROWS_READ).fetchone()[0] - before)
            return result

        message = {"text": "And now?", "max_unanswered": 10}
        turn = call("accept_message", "default", conversation_id, message, 100)["answer"]["turn_id"]
        claim = call("claim_turn", turn, 60, 8, {"default": history_tokens})["answer"]["claim"]
        spent = {"calls": 1, "input_tokens": 1, "output_tokens": 1}
        call("end_attempt", turn, claim, "default", "[]", spent, 0, "", "stop", *[None] * 6, 8)
        tool = {"name": "read_page", "approval_ttl_s": 60, "needs_consent": True}
        assert call("complete_turn", turn, claim, "approval", "", "New", "A note.", None, None, tool, {}, "May I?")
    return read
