-- What upkeep looks for. Any number of copies may run: every action checks again under the conversation's lock.

-- Reads jobs and pending approvals only, never finished rows.
CREATE OR REPLACE FUNCTION find_overdue(_lease_s double precision) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    unanswered json;
BEGIN
    WITH again AS (
        UPDATE jobs SET due_at = notify_again_at() WHERE subject = ANY (ARRAY(
            SELECT subject FROM jobs WHERE stage = 'notified' AND due_at <= now()
            ORDER BY due_at LIMIT 500 FOR UPDATE SKIP LOCKED))
        RETURNING wakeup_of(jobs) AS wakeup)
    SELECT json_agg(wakeup) INTO unanswered FROM again;
    RETURN json_build_object(
        'unanswered', unanswered,
        -- No worker could renew a claim while Postgres was down, so wait one lease after a restart.
        'expired_claims', (SELECT json_agg(claim_row) FROM (
            SELECT subject, role, claim, jobs.conversation_id, t.stream, t.lost_attempts >= 2 AS last_attempt
            FROM jobs LEFT JOIN turns t ON t.id = subject
            WHERE stage = 'claimed' AND due_at <= now()
              AND pg_postmaster_start_time() < now() - make_interval(secs => _lease_s)
            LIMIT 500) claim_row),
        'unserved_files', (SELECT json_agg(subject) FROM jobs
                           WHERE stage = 'notified' AND role = 'files' AND NOT low_priority
                             AND NOT EXISTS (SELECT FROM workers WHERE role = 'files' AND alive_until > now())),
        'expired', (SELECT json_agg(id) FROM (
            SELECT id FROM approvals WHERE status = 'pending' AND expires_at <= now() ORDER BY expires_at LIMIT 500) due),
        -- A queue that has a wakeup needs no help: that wakeup's claim sends the next.
        'waiting', ARRAY(
            SELECT name FROM tenants
            WHERE CASE WHEN EXISTS (SELECT FROM jobs WHERE tenant = name AND stage = 'waiting' OFFSET 0)
                       THEN EXISTS (SELECT FROM unnest(due_heads(name)) head WHERE count_in_queue(head, '{notified}') = 0) END
            ORDER BY name));
END $$;

CREATE OR REPLACE FUNCTION reclaim_job(_subject uuid, _role text, _claim bigint, _partial jsonb) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    since int := lock_claim(_subject, _role, _claim);
    job jobs;
BEGIN
    SELECT * INTO job FROM jobs WHERE subject = _subject AND since IS NOT NULL AND due_at <= clock_timestamp() FOR UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF job.kind = 'turn' THEN
        PERFORM apply_retry(_subject, '{"action": "lose", "delay_s": 0, "notes": {}, "code": "worker_lost",
                                     "detail": "The worker stopped before the reply was complete."}', _partial);
    ELSIF job.kind = 'call' THEN
        PERFORM end_try(a, 'unknown', CASE _role
            WHEN 'caller' THEN 'No result was posted before the deadline. The call may have happened.'
            ELSE 'The worker stopped during the call. The call may have happened.' END)
        FROM approvals a WHERE id = _subject;
    ELSIF job.kind = 'cases' THEN
        PERFORM retry_case_run(_subject, '{"code": "worker_lost", "detail": "The worker stopped during a case."}', 0);
    ELSE
        PERFORM retry_or_fail(job, '{"code": "worker_lost", "detail": "The worker stopped while it read the file. Send it again."}', 0);
    END IF;
    RETURN effects(job.tenant, job.conversation_id, since, 'true');
END $$;

-- Deletes a batch of expired rows. Returns whether there may be more.
CREATE OR REPLACE FUNCTION delete_expired() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    more boolean;
BEGIN
    DELETE FROM workers WHERE alive_until < now() - interval '1 hour';
    PERFORM delete_unused_versions(ARRAY(SELECT version FROM task_versions EXCEPT SELECT version FROM tasks));
    DELETE FROM tokens WHERE hash = ANY (ARRAY(
        SELECT hash FROM tokens WHERE expires_at < now() LIMIT 5000 FOR UPDATE SKIP LOCKED));
    more := FOUND;
    DELETE FROM deliveries WHERE id = ANY (ARRAY(
        SELECT id FROM deliveries
        WHERE id < (SELECT id_at(now() - interval '7 days')) AND queued_at < now() - interval '7 days'
        LIMIT 5000 FOR UPDATE SKIP LOCKED));
    more := more OR FOUND;
    DELETE FROM erasures WHERE id = ANY (ARRAY(
        SELECT id FROM erasures WHERE id < (SELECT id_at(now() - interval '10 years')) LIMIT 500 FOR UPDATE SKIP LOCKED));
    more := more OR FOUND;
    DELETE FROM schedules WHERE id = ANY (ARRAY(
        SELECT id FROM schedules WHERE ended_at < now() - interval '30 days' LIMIT 5000 FOR UPDATE SKIP LOCKED));
    more := more OR FOUND;
    DELETE FROM case_runs WHERE id = ANY (ARRAY(
        SELECT id FROM case_runs WHERE ended_at < now() - interval '30 days' LIMIT 50 FOR UPDATE SKIP LOCKED));
    more := more OR FOUND;
    DELETE FROM files WHERE id = ANY (ARRAY(SELECT id FROM files WHERE expires_at < now() LIMIT 20 FOR UPDATE SKIP LOCKED));
    more := more OR FOUND;
    DELETE FROM idempotency_keys WHERE scope = ANY (ARRAY(
        SELECT scope FROM idempotency_keys WHERE expires_at < now() LIMIT 5000 FOR UPDATE SKIP LOCKED));
    RETURN more OR FOUND;
END $$;

-- Any event counts as activity. A conversation with a job, a pending approval, a waiting schedule or an undelivered
-- event is not idle.
CREATE OR REPLACE FUNCTION delete_idle_conversation(_conversation uuid, _idle_s double precision) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    latest int := lock_conversation(_conversation);
    idle_since timestamptz := now() - make_interval(secs => _idle_s);
BEGIN
    RETURN (SELECT delete_conversation(tenant, id, '{"cause": "retention"}') FROM conversations
            WHERE id = _conversation AND updated_at < idle_since
              AND NOT EXISTS (SELECT FROM events WHERE conversation_id = _conversation AND sequence = latest
                                                   AND (data ->> 'created_at')::timestamptz >= idle_since)
              AND NOT EXISTS (SELECT FROM jobs WHERE conversation_id = _conversation)
              AND NOT EXISTS (SELECT FROM approvals WHERE conversation_id = _conversation AND status = 'pending')
              AND NOT EXISTS (SELECT FROM schedules WHERE conversation_id = _conversation AND ended_at IS NULL)
              AND NOT EXISTS (SELECT FROM deliveries d JOIN webhooks w ON w.id = d.webhook_id
                              WHERE conversation_id = _conversation AND status = 'pending'));
END $$;
