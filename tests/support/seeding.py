"""Many varied conversations, written straight into Postgres, for tests and screenshots of long lists."""

import psycopg

_SEED = """
WITH served AS (
    SELECT array_agg(name ORDER BY name) AS names, array_agg(version ORDER BY name) AS versions
    FROM tasks JOIN task_versions USING (version) WHERE tenant = '' AND NOT is_base AND task_names IS NULL
), planned AS MATERIALIZED (
    SELECT n, at, id_at(at) AS id, id_at(at) AS turn, person, topic,
           names[1 + n %% cardinality(names)] AS task, versions[1 + n %% cardinality(names)] AS version,
           CASE WHEN n %% 7 = 0 THEN format('%%s.of.the.accounts.department.%%s@a-very-long-company-name.example.com',
                                           lower(split_part(person, ' ', 1)), n)
                ELSE 'user-' || n %% 2000 END AS user_id,
           coalesce(('{failed, rated_down, paused, pending, unknown}'::text[])[n %% 50], '') AS state
    FROM served, generate_series(1, %(count)s) n, LATERAL (SELECT
        now() - n * interval '5 minutes' AS at,
        (%(people)s::text[])[1 + n %% 2000 %% cardinality(%(people)s::text[])] AS person,
        (%(topics)s::text[])[1 + n %% cardinality(%(topics)s::text[])] AS topic) varied
), conversations AS (
    INSERT INTO conversations (id, tenant, external_id, task, task_version, user_id, user_profile, inputs, metadata,
                               paused, failed_turn_id, rated_down_turn_id, created_at, updated_at)
    SELECT id, %(tenant)s, 'seeded-' || n, task, version, user_id,
           jsonb_strip_nulls(jsonb_build_object('id', user_id, 'name', CASE WHEN n %% 7 > 0 THEN person END)),
           '{}', jsonb_build_object('number', n), state = 'paused',
           CASE state WHEN 'failed' THEN turn END, CASE state WHEN 'rated_down' THEN turn END, at, at
    FROM planned
), turns AS (
    INSERT INTO turns (id, conversation_id, tenant, task, task_version, exchange, step, by_user, status, outcome, error,
                       rating, comment, rated_at, created_at, started_at, ended_at)
    SELECT turn, id, %(tenant)s, task, version, 1, 0, true,
           CASE state WHEN 'failed' THEN 'failed' ELSE 'completed' END,
           CASE WHEN state IN ('pending', 'unknown') THEN 'approval' WHEN state <> 'failed' THEN 'draft' END,
           CASE state WHEN 'failed' THEN '{"code": "model_unavailable", "detail": "The model is down."}'::jsonb END,
           CASE state WHEN 'rated_down' THEN 'down' END, CASE state WHEN 'rated_down' THEN 'Far too formal' END,
           CASE state WHEN 'rated_down' THEN at END, at, at, at
    FROM planned
), messages AS (
    INSERT INTO messages (conversation_id, exchange, place, role, text, turn_id, draft_version, created_at)
    SELECT id, 1, 0, 'user', format('Could you help me with %%s? It is number %%s.', topic, n), turn, NULL, at
    FROM planned
    UNION ALL
    SELECT id, 1, 1, 'assistant', '', turn, 1, at FROM planned WHERE state IN ('', 'rated_down', 'paused')
), drafts AS (
    INSERT INTO drafts (conversation_id, version, task, title, text, author, sources, created_at)
    SELECT id, 1, task, 'About ' || topic, format('Hello, this is about %%s.', topic), 'assistant', '[]', at
    FROM planned WHERE state IN ('', 'rated_down', 'paused')
)
INSERT INTO approvals (conversation_id, tenant, turn_id, exchange, step, tool, spec, proposed_arguments, arguments,
                       explanation, status, decided_by, expires_at, created_at)
SELECT id, %(tenant)s, turn, 1, 0, 'issue_refund', '{"kind": "http", "needs_consent": true, "parameters": {}}',
       '{"amount": 20}', '{"amount": 20}', 'Shall I?', state, CASE state WHEN 'unknown' THEN 'Ana' END,
       now() + interval '1 year', at
FROM planned WHERE state IN ('pending', 'unknown')
"""
_PEOPLE = ["Ana Silva", "Émile Roux", "Tom Baker", "Priya Nair", "Ольга Белова", "Kenji Sato", "Zoë Müller"]
_TOPICS = ["the late invoice", "Monday's visit", "a broken heater", "the team dinner", "a refund", "my new address"]


def seed_conversations(database_url: str, tenant: str, count: int) -> None:
    """Number N has the external id `seeded-N` and the metadata `{"number": N}`, and is 5 N minutes old.

    Of every 50, one has failed, one is rated down, one is paused, one waits for consent and one has an unknown outcome.
    """
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(_SEED, {"tenant": tenant, "count": count, "people": _PEOPLE, "topics": _TOPICS})
        connection.execute("ANALYZE conversations, turns, messages, drafts, approvals")
