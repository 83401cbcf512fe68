-- Which work is rung for, who holds it, and for how long.

-- Gives an idle conversation's next turn a job.
CREATE OR REPLACE FUNCTION advance(_conversation uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO jobs (conversation_id, tenant, role, subject)
    SELECT conversation_id, tenant, 'llm', id FROM turns
    WHERE conversation_id = _conversation AND ended_at IS NULL
      AND NOT EXISTS (SELECT FROM jobs WHERE conversation_id = _conversation)
    ORDER BY exchange, step LIMIT 1;
END $$;

-- A bell that nobody has answered by then is rung again.
CREATE OR REPLACE FUNCTION ring_again_at() RETURNS timestamptz LANGUAGE sql VOLATILE AS $$
    SELECT clock_timestamp() + interval '2 seconds'
$$;

-- Picks the tenant's jobs to ring for. A tenant has at most four bells in a Celery queue, and each claim makes
-- room for the next. So a long backlog stays in Postgres, and tenants take turns however much one has queued.
CREATE OR REPLACE FUNCTION dispatch(_tenant text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    bells jsonb := '[]';
    for_role text;
    room int;
    rung int;
    cap int;
    job record;
BEGIN
    FOREACH for_role IN ARRAY ARRAY['llm', 'tools'] LOOP
        PERFORM FROM jobs WHERE tenant = _tenant AND role = for_role AND stage = 'waiting' AND due_at <= moment LIMIT 1;
        CONTINUE WHEN NOT FOUND;
        SELECT concurrent_turns INTO cap FROM tenants
        WHERE name = _tenant AND for_role = 'llm' AND concurrent_turns IS NOT NULL FOR NO KEY UPDATE;
        SELECT count(*) INTO rung FROM jobs WHERE stage = 'rung' AND tenant = _tenant AND role = for_role;
        room := 4 - rung;
        IF cap IS NOT NULL THEN
            room := least(room, cap - rung - (SELECT count(*) FROM jobs
                                              WHERE stage = 'claimed' AND tenant = _tenant AND role = 'llm'));
        END IF;
        CONTINUE WHEN room <= 0;
        FOR job IN
            SELECT conversation_id, subject FROM jobs
            WHERE tenant = _tenant AND role = for_role AND stage = 'waiting' AND due_at <= moment
            ORDER BY due_at LIMIT room FOR UPDATE SKIP LOCKED
        LOOP
            UPDATE jobs SET stage = 'rung', due_at = ring_again_at() WHERE conversation_id = job.conversation_id;
            bells := bells || jsonb_build_object('role', for_role, 'id', job.subject);
        END LOOP;
    END LOOP;
    RETURN bells;
END $$;

-- Returns the new claim, or null if the job is not there for the taking. The conversation is held.
CREATE OR REPLACE FUNCTION claim_job(_subject uuid, _role text, _lease_s double precision) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    won bigint;
BEGIN
    UPDATE jobs SET stage = 'claimed', claim = nextval('claims'), checkpoints = 0,
                    due_at = clock_timestamp() + make_interval(secs => _lease_s)
    WHERE subject = _subject AND role = _role AND stage = 'rung'
    RETURNING claim INTO won;
    RETURN won;
END $$;

-- Ends the claim, and has `_role` take the job up after `_delay_s`.
CREATE OR REPLACE FUNCTION release_job(_subject uuid, _role text, _delay_s double precision) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    due timestamptz := clock_timestamp() + make_interval(secs => _delay_s);
BEGIN
    UPDATE jobs SET role = _role, stage = 'waiting', claim = NULL, permit = NULL, due_at = due, ready_at = due
    WHERE subject = _subject;
END $$;

-- Says that a worker is alive and renews its claims (claim -> subject). Returns those that are its no longer.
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
        UPDATE jobs SET due_at = until WHERE conversation_id = (
            SELECT conversation_id FROM jobs WHERE subject = held.subject AND claim = held.claim AND stage = 'claimed'
            FOR UPDATE SKIP LOCKED);
        IF NOT FOUND AND NOT EXISTS (SELECT FROM jobs WHERE subject = held.subject AND claim = held.claim) THEN
            lost := lost || held.claim;
        END IF;
    END LOOP;
    RETURN to_json(lost);
END $$;

-- Lets a claim call a capped model. The permit ends with the claim, so a dead worker cannot keep one.
CREATE OR REPLACE FUNCTION take_permit(_turn uuid, _claim bigint, _model text, _cap int) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('permit ' || _model, 0));
    UPDATE jobs SET permit = _model
    WHERE subject = _turn AND claim = _claim AND stage = 'claimed'
      AND (SELECT count(*) FROM jobs WHERE permit = _model AND subject <> _turn) < _cap;
    RETURN FOUND;
END $$;
