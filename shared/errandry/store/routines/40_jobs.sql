-- Jobs: their claims and leases. Turns and calls have their own rules for retries. Every other kind of job
-- begins with `add_job`, and each of its claims ends with `finish_job`, `put_off_job` or `retry_job`.

-- Whether a foreground call is waiting for a staff decision. The user's messages stay queued until then.
CREATE OR REPLACE FUNCTION awaits_staff(_conversation uuid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM approvals a
                   WHERE conversation_id = _conversation AND status = 'pending' AND NOT background AND approver(a) = 'staff');
END $$;

CREATE OR REPLACE FUNCTION is_busy(_conversation uuid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM jobs WHERE conversation_id = _conversation AND exclusive);
END $$;

CREATE OR REPLACE FUNCTION add_call_job(a approvals) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO jobs (conversation_id, tenant, role, subject, kind, queue, exclusive)
    VALUES (a.conversation_id, a.tenant, 'tools', a.id, 'call', 'tool ' || a.tool, NOT a.background);
END $$;

-- Gives an idle conversation its next exclusive job: an approved call, or else its next turn. No turn runs during a
-- pause, or before the files are converted. While a call waits for a decision, only a turn that the user did not cause may run.
CREATE OR REPLACE FUNCTION advance(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    a approvals;
    t turns;
BEGIN
    IF is_busy(_conversation) THEN
        RETURN;
    END IF;
    SELECT * INTO a FROM approvals
    WHERE conversation_id = _conversation AND status IN ('pending', 'approved') AND NOT background;
    IF a.status = 'approved' THEN
        PERFORM add_call_job(a);
        RETURN;
    END IF;
    SELECT * INTO t FROM turns WHERE conversation_id = _conversation AND ended_at IS NULL AND exchange IS NOT NULL
    ORDER BY exchange, step LIMIT 1;
    IF NOT FOUND OR (a.id IS NOT NULL AND t.by_user) OR awaits_files(_conversation) THEN
        RETURN;
    END IF;
    t.not_before := greatest(t.not_before, clock_timestamp());
    INSERT INTO jobs (conversation_id, tenant, role, subject, queue, due_at, ready_at)
    SELECT c.id, c.tenant, 'llm', t.id, 'model ' || coalesce(v.model, 'default'), t.not_before, t.not_before
    FROM conversations c JOIN task_versions v ON v.version = c.task_version WHERE c.id = _conversation AND NOT c.paused;
END $$;

-- Returns the new claim, or null if the job cannot be claimed. The caller has locked the conversation's row.
CREATE OR REPLACE FUNCTION claim_job(_subject uuid, _role text, _lease_s double precision) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    won bigint;
BEGIN
    UPDATE jobs SET stage = 'claimed', claim = nextval('claims'), checkpoints = 0, added_again = false,
                    due_at = clock_timestamp() + make_interval(secs => _lease_s)
    WHERE subject = _subject AND role = _role AND stage = 'notified'
    RETURNING claim INTO won;
    RETURN won;
END $$;

-- Ends the claim, and queues the job for `_role` after `_delay_s`.
CREATE OR REPLACE FUNCTION release_job(_subject uuid, _role text, _delay_s double precision) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    due timestamptz := clock_timestamp() + make_interval(secs => _delay_s);
BEGIN
    UPDATE jobs SET role = _role, stage = 'waiting', claim = NULL, permit = NULL, due_at = due, ready_at = due
    WHERE subject = _subject;
END $$;

-- Adds a job of low priority that does not hold its conversation. If the subject has a claimed one, that runs once more.
CREATE OR REPLACE FUNCTION add_job(_kind text, _role text, _tenant text, _conversation uuid, _subject uuid,
                                   _not_before timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    due timestamptz := greatest(_not_before, clock_timestamp());
BEGIN
    INSERT INTO jobs (kind, role, tenant, conversation_id, subject, file_id, exclusive, low_priority, due_at, ready_at)
    VALUES (_kind, _role, _tenant, _conversation, _subject, CASE _role WHEN 'files' THEN _subject END, false, true, due, due)
    ON CONFLICT (subject) DO UPDATE SET added_again = true WHERE jobs.stage = 'claimed' AND NOT jobs.added_again;
END $$;

-- Ends a claim that has done its work. If there is more, the job goes to the end of the tenant's queue.
CREATE OR REPLACE FUNCTION finish_job(_subject uuid, _has_more boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    job jobs;
BEGIN
    UPDATE jobs SET failures = 0 WHERE subject = _subject AND (_has_more OR added_again) RETURNING * INTO job;
    IF FOUND THEN
        PERFORM release_job(_subject, job.role, 0);
    ELSE
        DELETE FROM jobs WHERE subject = _subject;
    END IF;
END $$;

-- Ends a claim that gives way to other work. That is no failure.
CREATE OR REPLACE FUNCTION put_off_job(_subject uuid, _role text, _claim bigint, _delay_s double precision) RETURNS json
LANGUAGE plpgsql AS $$
BEGIN
    IF lock_claim(_subject, _role, _claim) IS NOT NULL THEN
        PERFORM release_job(_subject, _role, _delay_s);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION is_last_try(j jobs) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT j.failures >= 5
$$;

-- Ends a claim that has failed, and returns whether the job is tried again. Its six tries take about four minutes.
CREATE OR REPLACE FUNCTION retry_job(_subject uuid, _retry_after_s double precision) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    job jobs;
BEGIN
    UPDATE jobs SET failures = failures + 1 WHERE subject = _subject AND NOT is_last_try(jobs) RETURNING * INTO job;
    IF NOT FOUND THEN
        DELETE FROM jobs WHERE subject = _subject;
        RETURN false;
    END IF;
    PERFORM release_job(_subject, job.role, greatest(2 * 3 ^ (job.failures - 1), _retry_after_s));
    RETURN true;
END $$;

-- Marks a worker as alive and renews its claims (claim -> subject). Returns the claims that this worker has lost.
CREATE OR REPLACE FUNCTION heartbeat(_worker text, _role text, _slots int, _busy int, _lease_s double precision,
                                     _claims jsonb) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := clock_timestamp() + make_interval(secs => _lease_s);
    lost bigint[] := '{}';
    held record;
BEGIN
    INSERT INTO workers VALUES (_worker, _role, _slots, _busy, until)
    ON CONFLICT (id) DO UPDATE SET busy = _busy, alive_until = until;
    FOR held IN SELECT value::uuid AS subject, key::bigint AS claim FROM jsonb_each_text(_claims) LOOP
        UPDATE jobs SET due_at = until WHERE subject = (
            SELECT subject FROM jobs WHERE subject = held.subject AND claim = held.claim AND stage = 'claimed'
            FOR UPDATE SKIP LOCKED);
        IF NOT FOUND AND NOT EXISTS (SELECT FROM jobs WHERE subject = held.subject AND claim = held.claim) THEN
            lost := lost || held.claim;
        END IF;
    END LOOP;
    RETURN to_json(lost);
END $$;

-- Grants a claim one of a model's `_cap` permits. The permit ends with the claim, so a dead worker cannot keep one.
-- If none is free, a turn takes that of a job of low priority. Returns {granted, displaced}: that job's subject.
CREATE OR REPLACE FUNCTION take_permit(_subject uuid, _claim bigint, _model text, _cap int) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    job jobs;
    displaced jobs;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('permit ' || _model, 0));
    SELECT * INTO job FROM jobs WHERE subject = _subject AND claim = _claim AND stage = 'claimed';
    IF NOT job.low_priority AND (SELECT count(*) FROM jobs WHERE permit = _model AND subject <> _subject) >= _cap THEN
        SELECT * INTO displaced FROM jobs WHERE permit = _model AND low_priority LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            PERFORM release_job(displaced.subject, displaced.role, 2);
        END IF;
    END IF;
    UPDATE jobs SET permit = _model
    WHERE subject = _subject AND claim = _claim AND stage = 'claimed'
      AND (SELECT count(*) FROM jobs WHERE permit = _model AND subject <> _subject) < _cap;
    RETURN json_build_object('granted', FOUND, 'displaced', displaced.subject);
END $$;
